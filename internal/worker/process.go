package worker

import (
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/go-logr/logr"

	"github.com/cmpkit/cmpkit/internal/proc"
	"github.com/cmpkit/cmpkit/internal/sandbox/launcher"
	"github.com/cmpkit/cmpkit/internal/share"
	"github.com/cmpkit/cmpkit/internal/units"
	"github.com/cmpkit/cmpkit/stream"
)

const (
	// A process can touch some 20 MB between two looks at its memory.
	memoryPoll = 5 * time.Millisecond
	// Finding its children takes a walk through /proc, so that is done less often.
	childrenEvery = 10
)

// A process is the server's handle on a worker.
type process[Job, Result any] struct {
	cmd      *exec.Cmd
	marker   string
	memory   int64
	conn     *net.UnixConn
	requests *gob.Encoder
	messages *gob.Decoder
	output   output
	exited   chan struct{}

	// These are set by its first job.
	key, dir   string
	discardDir func()
	// mayHoldLogin means that one of its jobs has announced secrets: see [Events].
	mayHoldLogin bool
	// These are the pool's.
	idleUntil time.Time
	expiry    *time.Timer
}

func (p *Pool[Job, Result]) start() (*process[Job, Result], error) {
	w := &process[Job, Result]{marker: proc.NewMarker(), memory: p.Memory, exited: make(chan struct{})}
	if err := w.start(); err != nil {
		return nil, fmt.Errorf("starting a worker process: %w", err)
	}
	w.requests, w.messages = gob.NewEncoder(w.conn), gob.NewDecoder(w.conn)
	go func() {
		_ = w.cmd.Wait()
		close(w.exited)
	}()
	return w, nil
}

func (w *process[Job, Result]) start() error {
	self, err := ownProgram()
	if err != nil {
		return err
	}
	var theirs *os.File
	if w.conn, theirs, err = newConn(); err != nil {
		return err
	}
	defer theirs.Close()
	// The same arguments give it the same plugins.
	w.cmd = &exec.Cmd{
		Path: self, Args: append([]string{Name}, os.Args[1:]...), Env: append(os.Environ(), w.marker, launcher.WorkerVariable+"=1"),
		ExtraFiles: []*os.File{theirs}, Stdout: &w.output, Stderr: &w.output,
		SysProcAttr: newSession(), WaitDelay: 100 * time.Millisecond,
	}
	if err := proc.StartMarked(w.cmd, 0); err != nil {
		return errors.Join(err, w.conn.Close())
	}
	return nil
}

// ownProgram avoids this program's path where it can: a command may have put another there.
func ownProgram() (string, error) {
	if runtime.GOOS == "linux" {
		return "/proc/self/exe", nil
	}
	return os.Executable()
}

func (w *process[Job, Result]) pid() int { return w.cmd.Process.Pid }

func (w *process[Job, Result]) alive() bool {
	select {
	case <-w.exited:
		return false
	default:
		return true
	}
}

// kill leaves neither the worker nor anything that it started.
func (w *process[Job, Result]) kill() {
	_ = w.cmd.Process.Kill()
	_ = w.conn.Close()
	proc.Sweep(w.marker, w.pid())
	<-w.exited
}

// end is kill for a worker that the pool is done with.
func (w *process[Job, Result]) end() {
	w.kill()
	if w.expiry != nil {
		w.expiry.Stop()
	}
	if w.discardDir != nil {
		w.discardDir()
	}
}

// do runs a job. After an error the worker is of no further use.
func (w *process[Job, Result]) do(ctx context.Context, job Job, archive *stream.Archive, events Events) (*message[Result], error) {
	log := logr.FromContextAsSlogLogger(ctx)
	w.output.take()
	finished, stopped := make(chan struct{}), make(chan error, 1)
	go func() { stopped <- w.guard(ctx, finished) }()
	done, err := w.exchange(ctx, job, archive, events, log)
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
	return nil, fmt.Errorf("its worker died (%s): %s (there is more in the sidecar's log)", w.cmd.ProcessState, causeIn(output))
}

func (w *process[Job, Result]) exchange(ctx context.Context, job Job, archive *stream.Archive, events Events, log *slog.Logger) (*message[Result], error) {
	tree, files := share.Describe(archive)
	next := request[Job]{Job: job, Tree: tree, Memory: w.memory, Debug: log.Enabled(ctx, slog.LevelDebug)}
	next.Deadline, _ = ctx.Deadline()
	if err := sendFiles(w.conn, files); err != nil {
		return nil, err
	}
	if err := w.requests.Encode(next); err != nil {
		return nil, err
	}
	for {
		var n message[Result]
		switch err := w.messages.Decode(&n); {
		case err != nil:
			return nil, err
		case n.Done || n.Failure != "":
			return &n, nil
		case n.Log != nil:
			var attrs []slog.Attr
			for pair := range slices.Chunk(n.Log.Attrs, 2) {
				attrs = append(attrs, slog.String(pair[0], pair[1]))
			}
			log.LogAttrs(ctx, n.Log.Level, n.Log.Message, attrs...)
		case n.Phase != "":
			events.Phase(n.Phase)
		default:
			w.mayHoldLogin = w.mayHoldLogin || len(n.Secrets) == 0
			events.Secrets(n.Secrets)
		}
	}
}

// guard kills the worker when ctx ends or its memory passes the limit, and says why.
func (w *process[Job, Result]) guard(ctx context.Context, finished <-chan struct{}) (reason error) {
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
				children = proc.UsedInSession(w.pid())
			}
			if proc.Resident(w.pid())+children > w.memory {
				reason = fmt.Errorf("its worker %w of %s and was killed: the app may allocate or recurse without end; if not, raise the sidecar's --worker-memory", ErrMemory, units.Bytes(w.memory))
			}
		}
	}
	_ = w.cmd.Process.Kill()
	_ = w.conn.Close()
	return reason
}
