package stream

import (
	"bufio"
	"context"
	"errors"
	"io"
	"sync"

	"github.com/klauspost/compress/gzip"

	"github.com/cmpkit/cmpkit/internal/units"
)

const (
	blockSize   = 256 * units.KiB
	blocksAhead = 4
)

var (
	blocks        = sync.Pool{New: func() any { return new([blockSize]byte) }}
	decompressors = sync.Pool{New: func() any { return &decompressor{packed: bufio.NewReaderSize(nil, 32*units.KiB)} }}
)

type decompressor struct {
	packed *bufio.Reader
	gzip   gzip.Reader
}

// An inflater decompresses a few blocks ahead of its reader, on another core:
// inflating takes about as long as everything that is done with the result.
type inflater struct {
	ready chan []byte
	stop  context.CancelFunc
	// err is why ready was closed.
	err           error
	block, unread []byte
}

// inflate starts reading packed. It stops at the end, the limit, or when ctx ends.
func inflate(ctx context.Context, packed io.Reader, limits Limits) *inflater {
	ctx, stop := context.WithCancel(ctx)
	in := &inflater{ready: make(chan []byte, blocksAhead), stop: stop}
	go func() {
		defer close(in.ready)
		in.err = in.run(ctx, packed, limits)
	}()
	return in
}

func (in *inflater) run(ctx context.Context, packed io.Reader, limits Limits) error {
	d := decompressors.Get().(*decompressor)
	defer decompressors.Put(d)
	defer d.packed.Reset(nil)
	d.packed.Reset(packed)
	err := d.gzip.Reset(d.packed)
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	for total := uint64(0); err == nil; {
		if err := ctx.Err(); err != nil {
			return err
		}
		block, filled := blocks.Get().(*[blockSize]byte), 0
		for filled < blockSize && err == nil {
			var n int
			n, err = d.gzip.Read(block[filled:])
			filled += n
		}
		if total += uint64(filled); total > limits.maxInflated() {
			return limits.errUnpacked()
		}
		in.ready <- block[:filled]
	}
	return err
}

// Peek returns up to n bytes. It stops at a block's end, which no tar header spans.
func (in *inflater) Peek(n int) ([]byte, error) {
	for len(in.unread) == 0 {
		if !in.next() {
			return nil, in.err
		}
	}
	return in.unread[:min(n, len(in.unread))], nil
}

func (in *inflater) Read(p []byte) (int, error) {
	ready, err := in.Peek(len(p))
	in.unread = in.unread[len(ready):]
	return copy(p, ready), err
}

func (in *inflater) Discard(n int) (done int, err error) {
	for done < n && err == nil {
		var ready []byte
		ready, err = in.Peek(n - done)
		in.unread, done = in.unread[len(ready):], done+len(ready)
	}
	return done, err
}

func (in *inflater) next() (more bool) {
	if in.block != nil {
		blocks.Put((*[blockSize]byte)(in.block[:blockSize]))
	}
	in.block, more = <-in.ready
	in.unread = in.block
	return more
}

// close returns once the packed reader is no longer in use.
func (in *inflater) close() {
	in.stop()
	for more := true; more; {
		more = in.next()
	}
}
