package sidecar

import (
	"context"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc/peer"

	"github.com/cmpkit/cmpkit/internal/engine"
)

// betweenCalls is how long a quiet connection counts as being in the middle of
// a render. The repo server makes its next call at once.
const betweenCalls = time.Second

// A conversation is one connection. The repo server opens one for each render,
// and makes its Check, Match and Generate calls on it.
type conversation struct {
	net.Conn
	all *conversations
	// decision is the last match's, for the calls that follow it.
	decision atomic.Pointer[engine.Decision]

	calls     atomic.Int64
	lastHeard atomic.Pointer[time.Time]
	closed    atomic.Bool
}

// A conversation is its own remote address, which is how handlers find it.
func (c *conversation) RemoteAddr() net.Addr { return c }
func (*conversation) Network() string        { return "unix" }
func (*conversation) String() string         { return "@" }

func (c *conversation) Close() error {
	c.closed.Store(true)
	c.all.open.Delete(c)
	return c.Conn.Close()
}

// join returns a call's conversation, and the function that ends the call.
func join(ctx context.Context) (c *conversation, leave func()) {
	from, _ := peer.FromContext(ctx)
	c = from.Addr.(*conversation)
	c.calls.Add(1)
	return c, func() {
		c.lastHeard.Store(new(time.Now()))
		c.calls.Add(-1)
	}
}

func (c *conversation) isOver() bool {
	return c.closed.Load() || c.calls.Load() == 0 && time.Since(*c.lastHeard.Load()) > betweenCalls
}

// conversations are the open connections of all sockets.
type conversations struct{ open sync.Map }

// await returns when the conversations that are open now are over, or ctx ends.
func (all *conversations) await(ctx context.Context) {
	var open []*conversation
	for c := range all.open.Range {
		open = append(open, c.(*conversation))
	}
	for _, c := range open {
		for !c.isOver() && ctx.Err() == nil {
			time.Sleep(5 * time.Millisecond)
		}
	}
}

type trackingListener struct {
	net.Listener
	all *conversations
}

func (l trackingListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	c := &conversation{Conn: conn, all: l.all}
	c.lastHeard.Store(new(time.Now()))
	l.all.open.Store(c, struct{}{})
	return c, nil
}
