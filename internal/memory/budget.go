// Package memory keeps a server within its container's limit.
//
// Each request has an account. What it is about to put on the heap it reserves, and
// waits for. What its processes use is measured, and near the limit the largest are
// killed. A request that had to give way runs again once there is room for it; one
// that cannot fit alone fails.
package memory

import (
	"os"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cmpkit/cmpkit/internal/proc"
	"github.com/cmpkit/cmpkit/internal/units"
)

const (
	// baseline is for the server itself: its runtime, connections and small requests.
	baseline = 32 * units.MiB
	// A process can touch some 10 MB between two looks.
	guardPoll = 4 * time.Millisecond
	// nearPoll is for the last stretch below the high mark.
	nearPoll = time.Millisecond
	waitPoll = 10 * time.Millisecond
)

// A Budget is one container's memory. A nil one has no limit.
type Budget struct {
	limit int64
	group proc.Cgroup

	retries atomic.Int64

	mu sync.Mutex
	// accounts are in order of age.
	accounts []*Account
	holders  map[*Holder]bool
	guarding bool
	// The last measurement: all that the container uses, and the part outside our heap.
	used, outside         int64
	measured, listed, gcd time.Time
}

var (
	disabled  atomic.Bool
	container = sync.OnceValue(func() *Budget {
		if group := proc.Container(); group.Limit > 0 {
			return &Budget{limit: group.Limit, group: group, holders: make(map[*Holder]bool)}
		}
		return nil
	})
)

// Container returns this process's budget. Servers in one process share it, as
// they share the limit.
func Container() *Budget {
	if disabled.Load() {
		return nil
	}
	return container()
}

// Disable is for a worker, whose memory its server looks after.
func Disable() { disabled.Store(true) }

// Capacity returns the most that one request can have in a container.
func Capacity(limit int64) int64 { return max(highMark(limit)-baseline, limit/4) }

// highMark leaves room for the kernel's own needs, and for the guard to be late.
func highMark(limit int64) int64 {
	return max(limit-min(max(limit/12, 24*units.MiB), 96*units.MiB), limit/2)
}

// whole is what a request gets when it must be as good as alone. The rest keeps
// small requests going.
func (b *Budget) whole() int64 { return Capacity(b.limit) - b.slack() }
func (b *Budget) slack() int64 { return b.limit / 8 }

// Retries counts the requests that gave way and ran again.
func (b *Budget) Retries() int64 {
	if b == nil {
		return 0
	}
	return b.retries.Load()
}

// A Holder is a server's use of memory that belongs to no request.
type Holder struct {
	// Heap returns the part of it that is on the heap.
	Heap func() int64
	// Shed gives up whatever it can do without, and reports whether there was any.
	Shed func() bool
}

// Add counts a holder until remove is called.
func (b *Budget) Add(t *Holder) (remove func()) {
	if b == nil {
		return func() {}
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.holders[t] = true
	return func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		delete(b.holders, t)
	}
}

// The methods below need b.mu.

func (b *Budget) measure(within time.Duration) {
	if time.Since(b.measured) >= within {
		b.used, b.measured = b.group.Used(), time.Now()
		b.outside = max(b.used-proc.Private(os.Getpid()), 0)
	}
}

// measureProcesses walks /proc, and so is left until memory is short.
func (b *Budget) measureProcesses(within time.Duration) {
	if time.Since(b.listed) < within {
		return
	}
	owners := make(map[proc.Mark]*Account)
	for _, a := range b.accounts {
		if a.running, a.processes = nil, 0; a.mark != 0 {
			owners[a.mark] = a
		}
	}
	for _, p := range proc.Marked(func(mark proc.Mark) bool { return owners[mark] != nil }) {
		a := owners[p.Mark]
		a.running, a.processes = append(a.running, p), a.processes+p.Private
		a.peak = max(a.peak, a.total())
	}
	b.listed = time.Now()
}

// free is what is left below the high mark once all that was promised is in use.
func (b *Budget) free() int64 {
	free := Capacity(b.limit) - b.outside
	for t := range b.holders {
		free -= t.Heap()
	}
	for _, a := range b.accounts {
		free -= a.heap + a.unclaimed()
	}
	return free
}

func (b *Budget) shed() (some bool) {
	for t := range b.holders {
		some = t.Shed() || some
	}
	if some {
		b.measure(0)
	}
	return some
}

// collect gives the heap's garbage back, if there can be enough to matter.
func (b *Budget) collect() {
	if b.used-b.outside > baseline && time.Since(b.gcd) > 250*time.Millisecond {
		b.gcd = time.Now()
		go debug.FreeOSMemory()
	}
}
