// Package reuse keeps renders' results, with what they read, and remembers which
// apps have been asked for at which revisions.
package reuse

import (
	"container/list"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"sync"
	"time"

	"github.com/cmpkit/cmpkit/internal/reads"
)

// MaxAge is how long Argo CD keeps manifests by default.
const MaxAge = 24 * time.Hour

// A Key stands for all that a render was given, but its files and its revision.
type Key [sha256.Size]byte

// NewKey keeps the parts apart, whatever they hold.
func NewKey(parts ...string) (key Key) {
	sum := sha256.New()
	for _, part := range parts {
		fmt.Fprintf(sum, "%d:%s", len(part), part)
	}
	sum.Sum(key[:0])
	return key
}

// Results are the last result for each key. Those unused for longest make room.
type Results struct {
	// Limit is in bytes.
	Limit int64

	mu    sync.Mutex
	size  int64
	byKey map[Key]*list.Element
	// order has the one that was used last at its front.
	order list.List
}

type result struct {
	key       Key
	manifests []string
	log       reads.Log
	digests   []reads.Digest
	revision  string
	made      time.Time
	size      int64
}

// Get returns the kept manifests if a render would read the same now. Otherwise it
// says what stands in the way, unless nothing was kept.
func (r *Results) Get(key Key, revision string, files fs.FS) (manifests []string, found bool, obstacle string) {
	r.mu.Lock()
	r.expire()
	element := r.byKey[key]
	if element != nil {
		r.order.MoveToFront(element)
	}
	r.mu.Unlock()
	if element == nil {
		return nil, false, ""
	}
	kept := element.Value.(*result)
	switch {
	case time.Since(kept.made) > MaxAge:
		return nil, false, "the result is too old"
	case kept.log.Revision && kept.revision != revision:
		return nil, false, "it depends on the revision"
	}
	for i, read := range kept.log.Reads {
		if read.Digest(files) != kept.digests[i] {
			return nil, false, fmt.Sprintf("%q has changed", read.Name)
		}
	}
	return kept.manifests, true, ""
}

// Put keeps a result, unless it would crowd out too many others.
func (r *Results) Put(key Key, revision string, files fs.FS, log reads.Log, manifests []string) {
	const overhead, perRead, perManifest = 400, 64, 16
	kept := &result{key: key, manifests: manifests, log: log, revision: revision, made: time.Now(), size: overhead}
	for _, text := range manifests {
		kept.size += perManifest + int64(len(text))
	}
	for _, read := range log.Reads {
		kept.size += perRead + int64(len(read.Name))
	}
	if kept.size > r.Limit/2 {
		return
	}
	kept.digests = make([]reads.Digest, len(log.Reads))
	for i, read := range log.Reads {
		kept.digests[i] = read.Digest(files)
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	if r.remove(r.byKey[key]); r.byKey == nil {
		r.byKey = make(map[Key]*list.Element)
	}
	r.byKey[key], r.size = r.order.PushFront(kept), r.size+kept.size
	for r.size > r.Limit {
		r.remove(r.order.Back())
	}
}

// Forget drops a key's result.
func (r *Results) Forget(key Key) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.remove(r.byKey[key])
}

// Clear drops all results, and reports whether there were any.
func (r *Results) Clear() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	some := r.size > 0
	for r.size > 0 {
		r.remove(r.order.Back())
	}
	return some
}

// Size returns the bytes in use.
func (r *Results) Size() int64 {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.size
}

func (r *Results) expire() {
	for r.size > 0 && time.Since(r.order.Back().Value.(*result).made) > MaxAge {
		r.remove(r.order.Back())
	}
}

func (r *Results) remove(element *list.Element) {
	if element != nil {
		gone := r.order.Remove(element).(*result)
		delete(r.byKey, gone.key)
		r.size -= gone.size
	}
}
