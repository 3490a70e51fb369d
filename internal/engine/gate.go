package engine

import (
	"context"
	"sync"
	"sync/atomic"
)

// A gate lets a number of requests through at once, in the order that they
// come. One app gets at most half the places, so that it cannot starve the rest.
type gate struct {
	slots  chan struct{}
	queued atomic.Int64

	mu   sync.Mutex
	apps map[string]*appShare
}

type appShare struct {
	slots chan struct{}
	users int
}

func newGate(size int) *gate {
	return &gate{slots: make(chan struct{}, size), apps: make(map[string]*appShare)}
}

func (g *gate) enter(ctx context.Context, app string) (leave func(), err error) {
	g.queued.Add(1)
	defer g.queued.Add(-1)
	share, forget := g.shareOf(app)
	if !take(ctx, share) {
		forget()
		return nil, ctx.Err()
	}
	if !take(ctx, g.slots) {
		<-share
		forget()
		return nil, ctx.Err()
	}
	return sync.OnceFunc(func() {
		<-g.slots
		<-share
		forget()
	}), nil
}

func take(ctx context.Context, slots chan struct{}) bool {
	if ctx.Err() != nil {
		return false
	}
	select {
	case slots <- struct{}{}:
		return true
	case <-ctx.Done():
		return false
	}
}

func (g *gate) shareOf(app string) (slots chan struct{}, forget func()) {
	if app == "" {
		return make(chan struct{}, 1), func() {}
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	share := g.apps[app]
	if share == nil {
		share = &appShare{slots: make(chan struct{}, (cap(g.slots)+1)/2)}
		g.apps[app] = share
	}
	share.users++
	return share.slots, func() {
		g.mu.Lock()
		defer g.mu.Unlock()
		if share.users--; share.users == 0 {
			delete(g.apps, app)
		}
	}
}

// leaveOnAbandon also gives the place up when ctx ends, or a few plugins that
// never return would close the gate for good.
func leaveOnAbandon(ctx context.Context, leave func()) func() {
	stop := context.AfterFunc(ctx, leave)
	return func() {
		stop()
		leave()
	}
}
