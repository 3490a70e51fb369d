package cmp

import (
	"context"
	"errors"
	"fmt"

	"github.com/cmpkit/cmpkit/internal/memory"
	"github.com/cmpkit/cmpkit/internal/worker"
	"github.com/cmpkit/cmpkit/stream"
)

// A host is what a job gets from the process that runs it. In a worker it has only
// the archive and the way to the server, which bounds the worker as a whole.
type host struct {
	archive *stream.Archive
	events  worker.Events
	// marker is a variable for each command's environment.
	marker string

	exchange *exchange
	job      *job
	account  *memory.Account
}

// attempt runs a job within the container's memory: again, if it has to give way
// to other requests.
func (r *exchange) attempt(ctx context.Context, plugin *plugin, run func(context.Context, *job, host) error) error {
	p := r.pipeline
	waiting := func() func() {
		p.waitingForMemory.Add(1)
		before := r.trace.current()
		r.trace.enter(phaseMemory)
		return func() {
			p.waitingForMemory.Add(-1)
			r.trace.enter(before)
		}
	}
	var last error
	err := memory.Container().Run(r.pluginContext(ctx, plugin), waiting, func(ctx context.Context, account *memory.Account) error {
		j := r.newJob(plugin)
		defer r.discard(j)
		last = run(ctx, j, host{archive: r.archive, events: r, marker: p.daemons.variable, exchange: r, job: j, account: account})
		return last
	})
	if tooLarge, ok := errors.AsType[memory.Error](err); ok {
		if !errors.Is(last, tooLarge) {
			err = fmt.Errorf("%s: %w", plugin.Name, tooLarge)
		}
		return fmt.Errorf("app %q does not fit: %w", r.appName(), err)
	}
	return err
}

// startingProcess waits while there is no memory for another. Done marks its end.
func (h host) startingProcess(ctx context.Context) (done func(), err error) {
	if h.exchange == nil {
		return func() {}, nil
	}
	if err := h.account.Watch(ctx, h.job.Mark); err != nil {
		return nil, err
	}
	h.exchange.pipeline.daemons.begin(h.job.Mark)
	h.exchange.processes.Add(1)
	return func() { h.exchange.processes.Add(-1) }, nil
}

// roomForCopy waits until the work directory can take a copy of some files.
func (h host) roomForCopy(ctx context.Context, measure func() int64, awaitDisk bool) (written, leave func(), err error) {
	if h.exchange == nil {
		return func() {}, func() {}, nil
	}
	p, size := h.exchange.pipeline, measure()
	if p.workInMemory {
		// Once it is written it is measured, with all else outside the heap.
		if err := h.account.Reserve(ctx, size); err != nil {
			return nil, nil, err
		}
	}
	onDisk, leave := func() {}, func() {}
	if awaitDisk {
		onDisk, leave, err = p.room.Enter(ctx, p.workDir, size)
	}
	return func() {
		if onDisk(); p.workInMemory {
			h.account.Release(size)
		}
	}, leave, err
}

// background runs a clean-up that the reply does not wait for, though shutdown does.
func (h host) background(cleanUp func()) {
	if h.exchange == nil {
		go cleanUp()
	} else {
		h.exchange.pipeline.calls.Go(cleanUp)
	}
}
