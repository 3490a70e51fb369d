package reuse

import "sync"

// generation is how many keys are remembered at the least.
const generation = 20_000

// Seen remembers the latest keys. The zero value is ready to use.
type Seen struct {
	mu             sync.Mutex
	recent, before map[[8]byte]bool
}

// Add reports whether a key was there already. It may be wrong in saying so, which
// costs only a render.
func (s *Seen) Add(key Key) bool {
	short := [8]byte(key[:])
	s.mu.Lock()
	defer s.mu.Unlock()
	seen := s.recent[short] || s.before[short]
	if s.recent == nil || len(s.recent) == generation {
		s.recent, s.before = make(map[[8]byte]bool), s.recent
	}
	s.recent[short] = true
	return seen
}
