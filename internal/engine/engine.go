// Package engine is the one pipeline behind the server, cmptest and the local
// commands: upload, discovery, parameters, Init, Generate, manifests.
package engine

import (
	"context"
	"errors"
	"io"
	"os"
	"sync"
	"time"

	"github.com/cmpkit/cmpkit/execx"
	"github.com/cmpkit/cmpkit/internal/proc"
	"github.com/cmpkit/cmpkit/internal/redact"
	"github.com/cmpkit/cmpkit/internal/workdir"
	"github.com/cmpkit/cmpkit/params"
	"github.com/cmpkit/cmpkit/stream"
)

// closeWait lets an abandoned call kill its commands. One that ignores its
// context is not waited for any longer.
const closeWait = execx.DefaultKillAfter + 2*time.Second

const trimEvery = time.Minute

// An Upload is a header, then an archive.
type Upload interface {
	Header() (stream.Header, error)
	io.Reader
}

// An Engine runs requests. It is safe for concurrent use.
type Engine struct {
	config  Config
	store   *stream.Store
	work    *workdir.Dir
	daemons *daemons
	workers *pool
	// Matching has a gate of its own, or slow renders would hold up apps that
	// use no plugin.
	matching, rendering *gate
	sidecarSecrets      func() []string
	calls               sync.WaitGroup
	stopTrimming        func()
}

// New returns an engine, which must be closed.
func New(config Config) (*Engine, error) {
	config, err := config.withDefaults(proc.MemoryLimit())
	if err != nil {
		return nil, err
	}
	if config.isolates() && !config.HasRoles {
		return nil, errors.New("an isolated plugin needs cmp.Main, or a call of cmp.RunRole at the start of main or TestMain")
	}
	return &Engine{
		config:         config,
		stopTrimming:   func() {},
		store:          &stream.Store{Limits: config.Limits, Memory: config.Memory, SpillDir: config.WorkDir},
		work:           workdir.New(config.WorkDir),
		daemons:        newDaemons(newMarker()),
		workers:        newPool(config.Workers, config.WorkerMemory),
		matching:       newGate(config.Concurrency),
		rendering:      newGate(config.Concurrency),
		sidecarSecrets: sync.OnceValue(func() []string { return redact.FromEnviron(os.Environ()) }),
	}, nil
}

// Warm prepares for serving: it clears up after killed servers, says early if
// the work directory is unusable, and starts a worker.
func (e *Engine) Warm() error {
	if err := e.work.RemoveLeftovers(); err != nil {
		e.config.Log.Warn("could not delete an earlier server's files", "error", err)
	}
	if _, err := e.work.Path(); err != nil {
		e.config.Log.Warn("only requests that stay in memory can succeed", "error", err)
	}
	ctx, stop := context.WithCancel(context.Background())
	e.stopTrimming = stop
	e.calls.Go(func() { e.trimCache(ctx) })
	if e.config.isolates() {
		return e.workers.warm()
	}
	return nil
}

func (e *Engine) trimCache(ctx context.Context) {
	for {
		if err := workdir.Cache(e.config.CacheDir).Trim(ctx, e.config.MaxCache); err != nil && ctx.Err() == nil {
			e.config.Log.Warn("could not trim the cache directory", "error", err)
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(trimEvery):
		}
	}
}

// Close ends the workers and deletes the engine's files. No request may start
// once it is called.
func (e *Engine) Close() error {
	e.stopTrimming()
	finished := make(chan struct{})
	go func() {
		e.calls.Wait()
		close(finished)
	}()
	select {
	case <-finished:
	case <-time.After(closeWait):
	}
	e.workers.close()
	e.daemons.close()
	return errors.Join(e.store.Close(), e.work.Close())
}

// Config returns the settings in force.
func (e *Engine) Config() Config { return e.config }

// Stats is the state of an engine at one moment.
type Stats struct {
	Running, Queued               int
	ArchiveMemory, WorkerRestarts int64
}

// Stats returns the present state.
func (e *Engine) Stats() Stats {
	stats := Stats{ArchiveMemory: e.store.MemoryUsed(), WorkerRestarts: e.workers.restarts.Load()}
	for _, g := range []*gate{e.matching, e.rendering, e.workers.gate} {
		stats.Running += len(g.slots)
		stats.Queued += int(g.queued.Load())
	}
	return stats
}

// Generate renders an upload, as manifests in JSON.
func (e *Engine) Generate(ctx context.Context, upload Upload, route Route) ([]string, error) {
	result, err := e.runRouted(ctx, MethodGenerate, upload, route)
	return result.Manifests, err
}

// Announce returns the parameters that the plugin offers for an upload.
func (e *Engine) Announce(ctx context.Context, upload Upload, route Route) ([]params.Announcement, error) {
	result, err := e.runRouted(ctx, MethodAnnounce, upload, route)
	return result.Announcements, err
}

func (e *Engine) runRouted(ctx context.Context, method Method, upload Upload, route Route) (result, error) {
	ctx, r := e.newRequest(ctx, method, route.Plugin)
	done, err := process(ctx, r, upload, func(ctx context.Context) (result, error) {
		plugin, err := r.choose(ctx, route)
		if err != nil {
			return result{}, err
		}
		return r.run(ctx, plugin)
	})
	return done, r.finish(OutcomeOK, err)
}
