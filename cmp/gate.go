package cmp

import (
	"context"
	"sync"
	"sync/atomic"
	"time"
)

// A gate lets a number of requests through at once, in the order that they
// come. One app gets at most half the places, so that it cannot starve the rest.
type gate struct {
	// slots is nil if there is no bound.
	slots chan struct{}
	// eager, if not nil, bounds those that entered less than a second ago. Requests
	// that keep a CPU busy are mostly over by then, and the rest must not block others.
	eager           chan struct{}
	running, queued atomic.Int64

	mu   sync.Mutex
	apps map[string]*appShare
}

type appShare struct {
	slots chan struct{}
	users int
}

func newGate(size int) *gate {
	if size == 0 {
		return new(gate)
	}
	return &gate{slots: make(chan struct{}, size), apps: make(map[string]*appShare)}
}

func (g *gate) enter(ctx context.Context, app string) (leave func(), err error) {
	if g.slots == nil {
		g.running.Add(1)
		return sync.OnceFunc(func() { g.running.Add(-1) }), nil
	}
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
	hasten, err := g.pace(ctx)
	g.running.Add(1)
	leave = sync.OnceFunc(func() {
		g.running.Add(-1)
		hasten()
		<-g.slots
		<-share
		forget()
	})
	if err != nil {
		leave()
		return nil, err
	}
	return leave, nil
}

// pace waits for an eager place, which lapses if it is not given back first.
func (g *gate) pace(ctx context.Context) (giveBack func(), err error) {
	if g.eager == nil || !take(ctx, g.eager) {
		return func() {}, ctx.Err()
	}
	free := sync.OnceFunc(func() { <-g.eager })
	lapse := time.AfterFunc(time.Second, free)
	return func() {
		lapse.Stop()
		free()
	}, nil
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
