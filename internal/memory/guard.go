package memory

import (
	"cmp"
	"slices"
	"time"
)

// guard watches the container for as long as any request has processes.
func (b *Budget) guard() {
	for going, pause := true, guardPoll; going; time.Sleep(pause) {
		b.mu.Lock()
		if going = slices.ContainsFunc(b.accounts, func(a *Account) bool { return a.mark != 0 }); going {
			pause = b.check()
		}
		b.guarding = going
		b.mu.Unlock()
	}
}

// check returns the time until the next look.
func (b *Budget) check() time.Duration {
	b.measure(0)
	if b.overdraft() > 0 {
		b.shed()
		b.measureProcesses(0)
		b.evict(b.overdraft(), b.slack()/2)
	}
	high := highMark(b.limit)
	if b.used < high-b.slack() {
		return guardPoll
	}
	// Early, since these take longer than there is at the mark.
	b.collect()
	b.shed()
	if b.used >= high {
		b.measureProcesses(0)
		b.evict(b.used-(high-b.slack()/2), smallRequest)
	}
	return nearPoll
}

// overdraft is what processes have taken beyond the capacity while requests have much of
// the heap. Collecting that, or copying within it, can hold up the guard for longer than
// there is above the high mark.
func (b *Budget) overdraft() int64 {
	var heap int64
	for _, a := range b.accounts {
		heap += a.heap
	}
	if heap <= b.slack() {
		return 0
	}
	return max(-b.free(), 0)
}

// evict kills processes until that frees the excess. What an account has claimed does not
// count against it, or a latecomer could cost it the try that it has waited for.
func (b *Budget) evict(excess, least int64) {
	largest := slices.Clone(b.accounts)
	slices.SortFunc(largest, func(x, y *Account) int { return cmp.Compare(y.processes-y.claim, x.processes-x.claim) })
	for _, a := range largest {
		if a.evicted != nil {
			// It is on its way out.
			excess -= a.processes
			a.kill()
		}
	}
	for _, a := range largest {
		// A small request's death would not help.
		if excess > 0 && a.processes >= least && a.evicted == nil {
			excess -= a.processes
			a.evict(a.total())
			a.kill()
		}
	}
}

func (a *Account) kill() {
	for _, p := range a.running {
		p.Kill()
	}
}
