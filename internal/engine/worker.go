package engine

import (
	"bytes"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/go-logr/logr"

	"github.com/cmpkit/cmpkit/internal/proc"
	"github.com/cmpkit/cmpkit/internal/share"
	"github.com/cmpkit/cmpkit/internal/units"
	"github.com/cmpkit/cmpkit/stream"
)

const (
	// A process can touch some 20 MB between two looks at its memory.
	memoryPoll = 5 * time.Millisecond
	// Finding its children takes a walk through /proc, so that is done less often.
	childrenEvery = 10
	crashOutput   = 16 * units.KiB
)

// A worker is the server's handle on a worker process.
type worker struct {
	cmd     *exec.Cmd
	marker  string
	memory  int64
	conn    *net.UnixConn
	orders  *gob.Encoder
	notices *gob.Decoder
	output  head
	exited  chan struct{}
}

func startWorker(memory int64) (*worker, error) {
	w := &worker{marker: newMarker(), memory: memory, exited: make(chan struct{})}
	if err := w.start(); err != nil {
		return nil, fmt.Errorf("starting a worker process: %w", err)
	}
	w.orders, w.notices = gob.NewEncoder(w.conn), gob.NewDecoder(w.conn)
	go func() {
		_ = w.cmd.Wait()
		close(w.exited)
	}()
	return w, nil
}

func (w *worker) start() error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	var theirs *os.File
	if w.conn, theirs, err = newLine(); err != nil {
		return err
	}
	defer theirs.Close()
	// The same arguments give it the same plugins.
	w.cmd = &exec.Cmd{
		Path: self, Args: append([]string{WorkerName}, os.Args[1:]...), Env: append(os.Environ(), w.marker),
		ExtraFiles: []*os.File{theirs}, Stdout: &w.output, Stderr: &w.output,
		SysProcAttr: newSession(), WaitDelay: 100 * time.Millisecond,
	}
	if err := w.cmd.Start(); err != nil {
		return errors.Join(err, w.conn.Close())
	}
	return nil
}

func (w *worker) pid() int { return w.cmd.Process.Pid }

func (w *worker) alive() bool {
	select {
	case <-w.exited:
		return false
	default:
		return true
	}
}

// kill leaves neither the worker nor anything that it started.
func (w *worker) kill() {
	_ = w.cmd.Process.Kill()
	_ = w.conn.Close()
	proc.Sweep(w.marker, w.pid())
	<-w.exited
}

// do runs a job. After an error the worker is of no further use.
func (w *worker) do(ctx context.Context, j *job, archive *stream.Archive, watcher watcher) (*answer, error) {
	log := logr.FromContextAsSlogLogger(ctx)
	w.output.take()
	finished, stopped := make(chan struct{}), make(chan error, 1)
	go func() { stopped <- w.guard(ctx, finished) }()
	done, err := w.converse(ctx, j, archive, watcher, log)
	close(finished)
	if reason := <-stopped; reason != nil {
		return nil, reason
	}
	if err == nil {
		if output := w.output.take(); output != "" {
			log.Info("the worker wrote to stdout or stderr", "output", output)
		}
		return done, nil
	}
	w.kill()
	output := w.output.take()
	log.Error("a worker died", "status", w.cmd.ProcessState.String(), "output", output)
	if strings.Contains(output, "stack overflow") {
		return nil, errors.New("its worker ran out of stack: the app probably recurses without end")
	}
	cause, _, _ := strings.Cut(output, "\n")
	return nil, fmt.Errorf("its worker died (%s): %s (there is more in the sidecar's log)", w.cmd.ProcessState, cause)
}

func (w *worker) converse(ctx context.Context, j *job, archive *stream.Archive, watcher watcher, log *slog.Logger) (*answer, error) {
	tree, files := share.Describe(archive)
	next := order{Job: j, Tree: tree, Memory: w.memory, Debug: log.Enabled(ctx, slog.LevelDebug)}
	next.Deadline, _ = ctx.Deadline()
	if err := sendFiles(w.conn, files); err != nil {
		return nil, err
	}
	if err := w.orders.Encode(next); err != nil {
		return nil, err
	}
	for {
		var n notice
		switch err := w.notices.Decode(&n); {
		case err != nil:
			return nil, err
		case n.Answer != nil:
			return n.Answer, nil
		case n.Log != nil:
			var attrs []slog.Attr
			for pair := range slices.Chunk(n.Log.Attrs, 2) {
				attrs = append(attrs, slog.String(pair[0], pair[1]))
			}
			log.LogAttrs(ctx, n.Log.Level, n.Log.Message, attrs...)
		case n.Phase != "":
			watcher.enterPhase(n.Phase)
		default:
			watcher.foundSecrets(n.Secrets)
		}
	}
}

// guard kills the worker when ctx ends or its memory passes the limit, and says why.
func (w *worker) guard(ctx context.Context, finished <-chan struct{}) (reason error) {
	ticker := time.NewTicker(memoryPoll)
	defer ticker.Stop()
	var children int64
	for tick := 1; reason == nil; tick++ {
		select {
		case <-finished:
			return nil
		case <-ctx.Done():
			reason = ctx.Err()
		case <-ticker.C:
			if tick%childrenEvery == 0 {
				children = proc.ResidentInSession(w.pid())
			}
			if proc.Resident(w.pid())+children > w.memory {
				reason = fmt.Errorf("its worker passed the memory limit of %s and was killed: the app may allocate or recurse without end; if not, raise the sidecar's --worker-memory", units.Bytes(w.memory))
			}
		}
	}
	_ = w.cmd.Process.Kill()
	_ = w.conn.Close()
	return reason
}

// A head keeps the start of a stream, where the runtime says why it is dying.
type head struct {
	mu   sync.Mutex
	kept bytes.Buffer
}

func (h *head) Write(p []byte) (int, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.kept.Write(p[:min(len(p), crashOutput-h.kept.Len())])
	return len(p), nil
}

func (h *head) take() string {
	h.mu.Lock()
	defer h.mu.Unlock()
	defer h.kept.Reset()
	return strings.TrimSpace(h.kept.String())
}
