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

var inflaters = sync.Pool{New: func() any { return &inflater{packed: bufio.NewReaderSize(nil, 32*units.KiB)} }}

// An inflater is a gzip reader that stops at the limit.
type inflater struct {
	packed  *bufio.Reader
	gzip    gzip.Reader
	started bool
	total   uint64
	limits  Limits
}

// inflate gives inflating, the slowest step, a goroutine to itself. Once done has
// returned, packed is no longer in use.
func inflate(ctx context.Context, packed io.Reader, limits Limits) (inflated peeker, done func()) {
	arriving := readAhead(ctx, packed, blockSize/2)
	in := inflaters.Get().(*inflater)
	in.packed.Reset(arriving)
	in.started, in.total, in.limits = false, 0, limits
	out := readAhead(ctx, in, blockSize)
	return out, func() {
		out.close()
		arriving.close()
		in.packed.Reset(nil)
		inflaters.Put(in)
	}
}

func (in *inflater) Read(p []byte) (int, error) {
	if !in.started {
		in.started = true
		if err := in.gzip.Reset(in.packed); errors.Is(err, io.EOF) {
			return 0, io.ErrUnexpectedEOF
		} else if err != nil {
			return 0, err
		}
	}
	n, err := in.gzip.Read(p)
	if in.total += uint64(n); in.total > in.limits.maxInflated() {
		return 0, in.limits.errUnpacked()
	}
	return n, err
}
