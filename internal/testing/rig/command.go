package rig

import (
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"sync"
	"syscall"
)

// Run gives a command the rig. It cleans up when job returns, fails or is
// interrupted, and reports whether job succeeded.
func Run(job func(T)) bool {
	t, done := new(commandT), make(chan struct{})
	interrupted := make(chan os.Signal, 1)
	signal.Notify(interrupted, os.Interrupt, syscall.SIGTERM)
	defer signal.Stop(interrupted)
	go func() {
		defer close(done)
		job(t)
	}()
	finished := false
	select {
	case <-done:
		finished = true
	case <-interrupted:
	}
	t.mu.Lock()
	cleanups := slices.Clone(t.cleanups)
	t.mu.Unlock()
	for _, cleanup := range slices.Backward(cleanups) {
		cleanup()
	}
	return finished && !t.Failed()
}

type commandT struct {
	mu       sync.Mutex
	cleanups []func()
	failed   bool
}

func (*commandT) Helper() {}

func (t *commandT) Cleanup(cleanup func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.cleanups = append(t.cleanups, cleanup)
}

func (t *commandT) Failed() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.failed
}

func (*commandT) Logf(format string, args ...any) { fmt.Fprintf(os.Stderr, format+"\n", args...) }

func (t *commandT) Fatalf(format string, args ...any) {
	t.Logf(format, args...)
	t.mu.Lock()
	t.failed = true
	t.mu.Unlock()
	runtime.Goexit()
}

func (t *commandT) Skipf(format string, args ...any) { t.Fatalf(format, args...) }
