package workdir

import (
	"context"
	"sync"
	"time"
)

// A Room lets copies of repositories take turns on a disk that cannot hold them all.
type Room struct {
	mu sync.Mutex
	// writing is the bytes still on their way to the disk.
	writing int64
	copies  int
}

// Enter waits until size bytes are free in dir, for as long as there are other
// copies whose end could free them. Call written once they are on disk, and leave
// once they are being deleted.
func (r *Room) Enter(ctx context.Context, dir string, size int64) (written, leave func(), err error) {
	const poll, deleting = 20 * time.Millisecond, time.Second
	// The last copy to leave is deleted in the background.
	for othersSeen := time.Now(); ; {
		r.mu.Lock()
		free, _ := Space(dir)
		if r.copies > 0 {
			othersSeen = time.Now()
		}
		if free < 0 || free-r.writing >= size || time.Since(othersSeen) > deleting {
			r.writing, r.copies = r.writing+size, r.copies+1
			r.mu.Unlock()
			return func() { r.add(-size, 0) }, func() { r.add(0, -1) }, nil
		}
		r.mu.Unlock()
		select {
		case <-ctx.Done():
			return nil, nil, ctx.Err()
		case <-time.After(poll):
		}
	}
}

func (r *Room) add(writing int64, copies int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.writing, r.copies = r.writing+writing, r.copies+copies
}
