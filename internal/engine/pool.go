package engine

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/cmpkit/cmpkit/internal/proc"
	"github.com/cmpkit/cmpkit/stream"
)

// A pool keeps the worker processes of all isolated plugins. Its gate bounds
// their number, as each runs one job at a time.
type pool struct {
	gate     *gate
	memory   int64
	restarts atomic.Int64

	mu sync.Mutex
	// The last worker to finish is the warmest, and is the next to be used.
	idle []*worker
	// serving means that a lost worker is replaced at once, not when needed.
	serving, closed bool
}

func newPool(size int, memory int64) *pool { return &pool{gate: newGate(size), memory: memory} }

func (p *pool) warm() error {
	w, err := startWorker(p.memory)
	if err != nil {
		return err
	}
	p.mu.Lock()
	p.serving = true
	p.mu.Unlock()
	p.put(w)
	return nil
}

// run does a job in a worker. The caller holds a place behind the gate.
func (p *pool) run(ctx context.Context, j *job, plugin *Plugin, archive *stream.Archive, watcher watcher) (result, error) {
	w, err := p.take()
	if err != nil {
		return result{}, fmt.Errorf("%s: %w", plugin.Name, err)
	}
	answer, err := w.do(ctx, j, archive, watcher)
	// A worker that has grown would pass the limit on the next app's account.
	if err == nil && proc.Resident(w.pid()) < p.memory/2 {
		p.put(w)
	} else {
		p.replace(w)
	}
	switch {
	case ctx.Err() != nil && err != nil:
		return result{}, ctx.Err()
	case err != nil:
		return result{}, &crash{plugin.Name + ": " + err.Error()}
	default:
		return answer.Result, answer.err()
	}
}

func (p *pool) take() (*worker, error) {
	for {
		p.mu.Lock()
		if len(p.idle) == 0 {
			closed := p.closed
			p.mu.Unlock()
			if closed {
				return nil, errors.New("the server is shutting down")
			}
			return startWorker(p.memory)
		}
		w := p.idle[len(p.idle)-1]
		p.idle = p.idle[:len(p.idle)-1]
		p.mu.Unlock()
		if w.alive() {
			return w, nil
		}
		w.kill()
		p.restarts.Add(1)
	}
}

func (p *pool) put(w *worker) {
	p.mu.Lock()
	closed := p.closed
	if !closed {
		p.idle = append(p.idle, w)
	}
	p.mu.Unlock()
	if closed {
		w.kill()
	}
}

func (p *pool) replace(w *worker) {
	w.kill()
	p.restarts.Add(1)
	p.mu.Lock()
	wanted := p.serving && !p.closed && len(p.idle) == 0
	p.mu.Unlock()
	if wanted {
		// If it cannot start, the next job will try again and report why.
		_ = p.warm()
	}
}

func (p *pool) close() {
	p.mu.Lock()
	idle := p.idle
	p.idle, p.closed = nil, true
	p.mu.Unlock()
	for _, w := range idle {
		w.kill()
	}
}
