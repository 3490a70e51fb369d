package stream

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"github.com/cmpkit/cmpkit/internal/units"
)

// DefaultMemory is the budget of a [Store] that sets none.
const DefaultMemory = 256 * units.MiB

const (
	// One render uploads an archive up to three times within seconds, and the
	// other apps of a commit follow soon. After that it is dead weight.
	idleLifetime = time.Minute
	// Each idle archive holds a descriptor.
	maxIdle = 32
)

// A Store receives uploads. They share its memory budget, and an upload that it
// has seen lately is verified but not inflated again. The zero value is ready
// to use, and it is safe for concurrent use.
type Store struct {
	// Limits bound each upload.
	Limits Limits
	// Memory is the budget in bytes for all archives together. Past it, idle
	// archives are dropped, then new content goes to disk. Zero means
	// [DefaultMemory]; a negative budget sends everything to disk.
	Memory int64
	// SpillDir takes what does not fit the budget, in files that have no name.
	// Empty means the system's temporary directory.
	SpillDir string

	mu         sync.Mutex
	used       int64
	byChecksum map[string]*stored
	idle       []*stored // oldest first
	turns      chan struct{}
	closed     bool
}

// stored is an archive that several requests may be reading.
type stored struct {
	checksum string
	index    *index
	contents *contents
	users    int
	expiry   *time.Timer
}

// MemoryUsed returns how much of the budget is taken, idle archives included.
func (s *Store) MemoryUsed() int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.used
}

// Close drops the idle archives. Open ones stay readable until they are closed.
func (s *Store) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	for len(s.idle) > 0 {
		s.drop(s.idle[0])
	}
	return nil
}

// reserve takes n bytes of the budget, dropping idle archives to make room. An
// index cannot go to disk, so it may overdraw.
func (s *Store) reserve(n int64, overdraw bool) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	budget := cmp.Or(s.Memory, DefaultMemory)
	for s.used+n > budget && len(s.idle) > 0 {
		s.drop(s.idle[0])
	}
	if s.used+n > budget && !overdraw {
		return false
	}
	s.used += n
	return true
}

func (s *Store) take(checksum string) *stored {
	s.mu.Lock()
	defer s.mu.Unlock()
	archive := s.byChecksum[checksum]
	if archive != nil {
		s.wake(archive)
		archive.users++
	}
	return archive
}

func (s *Store) publish(archive *stored) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.byChecksum == nil {
		s.byChecksum = make(map[string]*stored)
	}
	if s.byChecksum[archive.checksum] == nil {
		s.byChecksum[archive.checksum] = archive
	}
}

func (s *Store) release(archive *stored) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if archive.users--; archive.users > 0 {
		return
	}
	if s.closed || s.byChecksum[archive.checksum] != archive || archive.contents.spill != nil {
		s.drop(archive)
		return
	}
	if s.idle = append(s.idle, archive); len(s.idle) > maxIdle {
		s.drop(s.idle[0])
	}
	archive.expiry = time.AfterFunc(idleLifetime, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if slices.Contains(s.idle, archive) {
			s.drop(archive)
		}
	})
}

func (s *Store) wake(archive *stored) {
	if at := slices.Index(s.idle, archive); at >= 0 {
		s.idle = slices.Delete(s.idle, at, at+1)
		archive.expiry.Stop()
	}
}

func (s *Store) drop(archive *stored) {
	s.wake(archive)
	if s.byChecksum[archive.checksum] == archive {
		delete(s.byChecksum, archive.checksum)
	}
	s.used -= archive.contents.charged
	archive.contents.close()
}
