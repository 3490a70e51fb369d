package socket

import (
	"fmt"
	"io"
	"sync/atomic"
	"time"

	"github.com/cmpkit/cmpkit/internal/wire"
	"github.com/cmpkit/cmpkit/stream"
)

// A watchedUpload hangs up on a sender that stops in the middle of an archive.
// The time before the header is not watched: the repo server is packing then.
type watchedUpload struct {
	*wire.Upload
	conn    io.Closer
	limit   time.Duration
	timer   atomic.Pointer[time.Timer]
	reads   atomic.Int64
	ended   atomic.Bool
	stalled atomic.Bool
}

func (u *watchedUpload) Header() (stream.Header, error) {
	header, err := u.Upload.Header()
	if err == nil {
		u.watch(-1)
	}
	return header, err
}

// watch counts reads, which costs less than a timer reset for each chunk. An
// odd count means that a read is waiting; slowness of our own is no stall.
func (u *watchedUpload) watch(before int64) {
	now := u.reads.Load()
	switch {
	case u.ended.Load():
	case now == before && now%2 == 1:
		u.stalled.Store(true)
		_ = u.conn.Close()
	default:
		u.timer.Store(time.AfterFunc(u.limit, func() { u.watch(now) }))
	}
}

func (u *watchedUpload) Read(p []byte) (int, error) {
	u.reads.Add(1)
	n, err := u.Upload.Read(p)
	u.reads.Add(1)
	if err != nil {
		u.stop()
		if u.stalled.Load() {
			err = fmt.Errorf("the sender stalled for over %s", u.limit)
		}
	}
	return n, err
}

func (u *watchedUpload) stop() {
	u.ended.Store(true)
	if timer := u.timer.Load(); timer != nil {
		timer.Stop()
	}
}
