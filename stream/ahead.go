package stream

import (
	"context"
	"io"
	"sync"

	"github.com/cmpkit/cmpkit/internal/units"
)

const (
	blockSize   = 256 * units.KiB
	blocksAhead = 4
)

var blocks = sync.Pool{New: func() any { return new([blockSize]byte) }}

// An ahead reads a few blocks ahead of its own reader, on another core.
type ahead struct {
	ready chan []byte
	stop  context.CancelFunc
	// err is why ready was closed.
	err           error
	block, unread []byte
}

// readAhead reads pieces of up to a block, until from fails or ctx ends.
func readAhead(ctx context.Context, from io.Reader, piece int) *ahead {
	ctx, stop := context.WithCancel(ctx)
	a := &ahead{ready: make(chan []byte, blocksAhead), stop: stop}
	go func() {
		defer close(a.ready)
		for a.err == nil {
			if a.err = ctx.Err(); a.err != nil {
				return
			}
			block, filled := blocks.Get().(*[blockSize]byte), 0
			for filled < piece && a.err == nil {
				var n int
				n, a.err = from.Read(block[filled:piece])
				filled += n
			}
			a.ready <- block[:filled]
		}
	}()
	return a
}

// Peek returns up to n bytes. It stops at a block's end, which no tar header spans.
func (a *ahead) Peek(n int) ([]byte, error) {
	for len(a.unread) == 0 {
		if !a.next() {
			return nil, a.err
		}
	}
	return a.unread[:min(n, len(a.unread))], nil
}

func (a *ahead) Read(p []byte) (int, error) {
	ready, err := a.Peek(len(p))
	a.unread = a.unread[len(ready):]
	return copy(p, ready), err
}

func (a *ahead) Discard(n int) (done int, err error) {
	for done < n && err == nil {
		var ready []byte
		ready, err = a.Peek(n - done)
		a.unread, done = a.unread[len(ready):], done+len(ready)
	}
	return done, err
}

func (a *ahead) next() (more bool) {
	if a.block != nil {
		blocks.Put((*[blockSize]byte)(a.block[:blockSize]))
	}
	a.block, more = <-a.ready
	a.unread = a.block
	return more
}

// close returns once the source is no longer in use.
func (a *ahead) close() {
	a.stop()
	for more := true; more; {
		more = a.next()
	}
}
