package worker

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cmpkit/cmpkit/internal/proc"
	"github.com/cmpkit/cmpkit/internal/units"
	"github.com/cmpkit/cmpkit/stream"
)

// freshMemory is more than a worker has before its first job.
const freshMemory = 16 * units.MiB

const (
	// keyedIdleTime is how long a worker with a key waits for its next job. There may be
	// many keys, and the spare is nearly as quick.
	keyedIdleTime = 2 * time.Second
	// loginIdleTime is that for one which may hold a login, as the spare does not. It
	// outlasts a few of Argo CD's three-minute polls.
	loginIdleTime = 10 * time.Minute
)

// A Pool keeps worker processes. Each runs one job at a time, so the caller
// bounds the busy ones by bounding its calls of Run.
type Pool[Job, Result any] struct {
	// Memory is what each worker may use, with its children.
	Memory int64
	// Size bounds the workers that are kept: one that is idle gives way past it.
	Size int

	restarts atomic.Int64
	retiring sync.WaitGroup
	leaving  atomic.Int64

	mu sync.Mutex
	// The last worker to finish is the warmest, and is the next to be used.
	idle []*process[Job, Result]
	busy int
	// spare has had no job, and so can take one of any kind.
	spare *process[Job, Result]
	// serving means that a lost worker is replaced at once, not when needed.
	serving, closed bool
}

// A Kind says which workers may do a job. A worker keeps the kind of its first.
type Kind struct {
	// Key is the same for jobs that may share a worker.
	Key string
	// NewDir, if set, names a directory for a worker to keep until it ends.
	NewDir func() (dir string, discard func())
}

// A Crash is the death of a worker.
type Crash struct{ error }

func (c Crash) Unwrap() error { return c.error }

// ErrMemory is the cause of a Crash past the pool's Memory.
var ErrMemory = errors.New("passed the memory limit")

// Restarts counts the workers that died or were killed.
func (p *Pool[Job, Result]) Restarts() int64 { return p.restarts.Load() }

// Warm starts a worker ahead of the first job.
func (p *Pool[Job, Result]) Warm() error {
	w, err := p.start()
	if err != nil {
		return err
	}
	p.mu.Lock()
	wanted := !p.closed && p.spare == nil
	if p.serving = true; wanted {
		p.spare = w
	}
	p.mu.Unlock()
	if !wanted {
		w.end()
	}
	return nil
}

// Run does a job in a worker, which logs to ctx's logger. The worker has the mark
// for as long as the job lasts, and what it starts keeps it. The job is made for the
// worker's directory, if its kind has one.
func (p *Pool[Job, Result]) Run(ctx context.Context, kind Kind, mark proc.Mark, job func(dir string) Job, archive *stream.Archive, events Events) (none Result, _ error) {
	w, err := p.take(kind)
	if err != nil {
		return none, err
	}
	unmarked := proc.SetMark(w.pid(), mark)
	last, err := w.do(ctx, job(w.dir), archive, events)
	p.addBusy(-1)
	// A worker that has grown would pass the limit on the next app's account.
	if err == nil && proc.Resident(w.pid()) < p.Memory/2 {
		proc.SetMark(w.pid(), unmarked)
		p.put(w)
	} else {
		p.replace(w)
	}
	if kind.Key != "" {
		p.renewSpare()
	}
	switch {
	case ctx.Err() != nil && err != nil:
		return none, ctx.Err()
	case err != nil:
		return none, Crash{err}
	case !last.Done:
		return none, errors.New(last.Failure)
	default:
		return last.Result, nil
	}
}

func (p *Pool[Job, Result]) addBusy(n int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.busy += n
	p.trim()
}

func (p *Pool[Job, Result]) take(kind Kind) (*process[Job, Result], error) {
	for {
		w, closed := p.takeIdle(kind.Key)
		if closed {
			return nil, errors.New("the server is shutting down")
		}
		if w == nil {
			var err error
			if w, err = p.start(); err != nil {
				return nil, err
			}
		} else if !w.alive() {
			w.end()
			p.restarts.Add(1)
			continue
		}
		if w.key != kind.Key && kind.NewDir != nil {
			w.dir, w.discardDir = kind.NewDir()
		}
		w.key = kind.Key
		p.addBusy(1)
		return w, nil
	}
}

func (p *Pool[Job, Result]) takeIdle(key string) (_ *process[Job, Result], closed bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for at, w := range slices.Backward(p.idle) {
		if w.key == key {
			p.idle = slices.Delete(p.idle, at, at+1)
			return w, false
		}
	}
	spare := p.spare
	p.spare = nil
	return spare, p.closed
}

// renewSpare comes after a job, so that the two do not compete for a CPU.
func (p *Pool[Job, Result]) renewSpare() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.serving && !p.closed && p.spare == nil {
		// If it cannot start, the next job will try again and report why.
		p.retiring.Go(func() { _ = p.Warm() })
	}
}

func (p *Pool[Job, Result]) put(w *process[Job, Result]) {
	wait := keyedIdleTime
	if w.mayHoldLogin {
		wait = loginIdleTime
	}
	p.mu.Lock()
	closed := p.closed
	if !closed {
		p.idle, w.idleUntil = append(p.idle, w), time.Now().Add(wait)
		p.trim()
	}
	if !closed && w.key != "" {
		if w.expiry == nil {
			w.expiry = time.AfterFunc(wait, func() { p.expire(w) })
		} else {
			w.expiry.Reset(wait)
		}
	}
	p.mu.Unlock()
	if closed {
		w.end()
	}
}

func (p *Pool[Job, Result]) expire(w *process[Job, Result]) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if at := slices.Index(p.idle, w); at >= 0 && !time.Now().Before(w.idleUntil) {
		p.retire(w)
		p.idle = slices.Delete(p.idle, at, at+1)
	}
}

// trim keeps the warmest worker whatever the others are doing. It needs p.mu.
func (p *Pool[Job, Result]) trim() {
	for len(p.idle) > 0 && len(p.idle)+min(p.busy, p.Size-1) > p.Size {
		// One without a login is cheaper to replace, and goes first.
		at := max(0, slices.IndexFunc(p.idle[:len(p.idle)-1], func(w *process[Job, Result]) bool { return !w.mayHoldLogin }))
		p.retire(p.idle[at])
		p.idle = slices.Delete(p.idle, at, at+1)
	}
}

func (p *Pool[Job, Result]) retire(w *process[Job, Result]) {
	p.leaving.Add(1)
	p.retiring.Go(func() {
		defer p.leaving.Add(-1)
		w.end()
	})
}

// Shed ends the idle workers but a small one, and reports whether any is on its way out.
func (p *Pool[Job, Result]) Shed() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	var kept []*process[Job, Result]
	for _, w := range slices.Backward(p.idle) {
		if kept == nil && p.spare == nil && proc.Private(w.pid()) < freshMemory {
			kept = append(kept, w)
		} else {
			p.retire(w)
		}
	}
	p.idle = kept
	return p.leaving.Load() > 0
}

func (p *Pool[Job, Result]) replace(w *process[Job, Result]) {
	w.end()
	p.restarts.Add(1)
	p.mu.Lock()
	wanted := p.serving && !p.closed && len(p.idle) == 0 && p.spare == nil
	p.mu.Unlock()
	if wanted {
		// If it cannot start, the next job will try again and report why.
		_ = p.Warm()
	}
}

// Close ends the workers.
func (p *Pool[Job, Result]) Close() {
	p.mu.Lock()
	for _, w := range p.idle {
		p.retire(w)
	}
	if p.spare != nil {
		p.retire(p.spare)
	}
	p.idle, p.spare, p.closed = nil, nil, true
	p.mu.Unlock()
	p.retiring.Wait()
}
