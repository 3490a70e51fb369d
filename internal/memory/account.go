package memory

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/cmpkit/cmpkit/internal/proc"
	"github.com/cmpkit/cmpkit/internal/units"
)

const (
	// smallRequest never waits: the baseline covers it.
	smallRequest = 1 * units.MiB
	mostTries    = 8
)

var errGaveWay = errors.New("it gave way to other requests for lack of memory")

// An Error is a request that cannot fit in the container, even alone.
type Error struct{ Limit int64 }

func (e Error) Error() string {
	return fmt.Sprintf("it needs more memory than there is within the sidecar's memory limit of %s: it may allocate or recurse without end; if not, raise the container's resources.limits.memory", units.Bytes(e.Limit))
}

// An Account is one request's memory. A nil one has no limit.
type Account struct {
	budget *Budget
	// Waiting is told when the request starts to wait, and returns what to tell at the end.
	waiting func() (over func())
	// parsing lets one large document be parsed at a time.
	parsing sync.Mutex

	// The budget's mutex guards the rest.
	heap int64
	// claim is kept free for a request that has had to give way before.
	claim int64
	// wants is what it is waiting for.
	wants   int64
	largest map[string]int64

	mark            proc.Mark
	running         []proc.Process
	processes, peak int64
	killsBefore     int64

	cancel  context.CancelCauseFunc
	evicted *int64
}

func (a *Account) total() int64     { return a.heap + a.processes }
func (a *Account) unclaimed() int64 { return max(a.claim-a.total(), 0) }

// evict ends the account's try, and notes how much it had come to need.
func (a *Account) evict(need int64) {
	a.evicted = &need
	a.cancel(errGaveWay)
}

// Run does a request's work with an account, and again if it had to give way.
// Waiting is told when the request starts to wait, and returns what to tell at the end.
func (b *Budget) Run(ctx context.Context, waiting func() (over func()), work func(context.Context, *Account) error) error {
	if b == nil {
		return work(ctx, nil)
	}
	a := b.open(waiting)
	defer a.close()
	for claim, try := int64(0), 1; ; try++ {
		need, evicted, err := a.try(ctx, claim, work)
		switch {
		case !evicted && errors.Is(err, errGaveWay) && try < mostTries && ctx.Err() == nil:
			// An anonymous parser gave way. A claim would only stand in its way too.
			b.retries.Add(1)
			continue
		case !evicted || ctx.Err() != nil:
			return err
		case need >= b.whole() || claim >= b.whole() || try == mostTries:
			return Error{b.limit}
		}
		claim = min(2*max(need, claim, 4*smallRequest), b.whole())
		b.retries.Add(1)
	}
}

func (b *Budget) open(waiting func() func()) *Account {
	b.mu.Lock()
	defer b.mu.Unlock()
	a := &Account{budget: b, waiting: waiting}
	b.accounts = append(b.accounts, a)
	return a
}

func (a *Account) close() {
	b := a.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	b.accounts = slices.DeleteFunc(b.accounts, func(other *Account) bool { return other == a })
}

func (a *Account) try(ctx context.Context, claim int64, work func(context.Context, *Account) error) (need int64, evicted bool, err error) {
	b := a.budget
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	b.mu.Lock()
	a.heap, a.claim, a.largest, a.mark, a.running, a.processes, a.peak, a.cancel, a.evicted = 0, 0, nil, 0, nil, 0, 0, cancel, nil
	b.mu.Unlock()
	if claim > 0 {
		// If even less than this is all there is, the try will tell.
		if err := a.await(ctx, claim, func() { a.claim = claim }); err != nil && ctx.Err() != nil {
			return 0, false, err
		}
	}
	err = work(ctx, a)

	b.mu.Lock()
	defer b.mu.Unlock()
	if a.heap > b.slack() {
		// Left until memory is short, this would slow the guard just when it must be quick.
		b.measure(guardPoll)
		b.collect()
	}
	switch {
	case a.evicted != nil:
		return *a.evicted, true, err
	case a.mark != 0 && b.group.Kills() != a.killsBefore:
		// The kernel was quicker than the guard. If it took the start of a shell's
		// pipeline, the script has succeeded with half its output.
		return a.peak, true, err
	default:
		return 0, false, err
	}
}

// Watch counts the processes that have a mark, from now on. It comes before the
// first is started, and waits while there is no room for any.
func (a *Account) Watch(ctx context.Context, mark proc.Mark) error {
	if a == nil {
		return nil
	}
	b := a.budget
	b.mu.Lock()
	watched := a.mark != 0
	b.mu.Unlock()
	if watched {
		return nil
	}
	if err := a.await(ctx, 0, func() {}); err != nil && ctx.Err() != nil {
		return err
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	a.mark, a.killsBefore = mark, b.group.Kills()
	if !b.guarding {
		b.guarding = true
		go b.guard()
	}
	return nil
}

// Reserve takes n bytes of heap until Release or the request's end. It waits for
// other requests, and fails with an Error if that could not help.
func (a *Account) Reserve(ctx context.Context, n int64) error {
	if a == nil || n <= 0 {
		return nil
	}
	a.budget.mu.Lock()
	small := a.heap+n <= smallRequest
	if small {
		a.heap += n
	}
	a.budget.mu.Unlock()
	if small {
		return nil
	}
	return a.await(ctx, n, func() { a.heap += n })
}

// Release gives reserved bytes back.
func (a *Account) Release(n int64) {
	if a != nil {
		a.budget.mu.Lock()
		defer a.budget.mu.Unlock()
		a.heap -= n
	}
}

// AtLeast reserves room for the largest of a kind of thing, such as the files that a
// plugin reads: their sum would count those that it has long dropped.
func (a *Account) AtLeast(ctx context.Context, kind string, n int64) error {
	if a == nil {
		return nil
	}
	a.budget.mu.Lock()
	more := n - a.largest[kind]
	a.budget.mu.Unlock()
	if err := a.Reserve(ctx, more); err != nil || more <= 0 {
		return err
	}
	a.budget.mu.Lock()
	defer a.budget.mu.Unlock()
	if a.largest == nil {
		a.largest = make(map[string]int64)
	}
	a.largest[kind] += more
	return nil
}

// await calls grant, with the budget's mutex, once n more bytes are free.
func (a *Account) await(ctx context.Context, n int64, grant func()) error {
	b := a.budget
	for waited := false; ; waited = true {
		b.mu.Lock()
		granted, err := a.decide(n)
		if granted {
			grant()
		}
		if a.wants = 0; !granted && err == nil {
			if err = context.Cause(ctx); err == nil {
				a.wants = max(n, 1)
			}
		}
		b.mu.Unlock()
		if granted || err != nil {
			return err
		}
		if !waited {
			defer a.waiting()()
		}
		time.Sleep(waitPoll)
	}
}

// decide returns neither if the account is to wait.
func (a *Account) decide(n int64) (granted bool, err error) {
	b := a.budget
	if a.evicted != nil {
		return false, errGaveWay
	}
	if a.heap+n > Capacity(b.limit) {
		return false, Error{b.limit}
	}
	b.measure(guardPoll)
	if a.shortBy(n) > 0 {
		b.measureProcesses(2 * waitPoll)
		// What is shed takes a moment to show.
		if b.shed() && a.shortBy(n) > 0 {
			return false, nil
		}
	}
	short := a.shortBy(n)
	var working, blockers []*Account
	older := true
	for _, other := range b.accounts {
		switch {
		case other == a:
			older = false
		case other.wants == 0 || other.evicted != nil:
			working = append(working, other)
			short -= other.total() + other.unclaimed()
		case older && other.shortBy(other.wants) <= 0 && n > smallRequest:
			// It goes first.
			return false, nil
		case other.total()+other.unclaimed() > 0:
			blockers = append(blockers, other)
		}
	}
	switch {
	case a.shortBy(n) <= 0:
		return true, nil
	case short <= 0:
		return false, nil
	case len(blockers) > 0:
		// All wait for each other, so the youngest that holds anything gives way.
		youngest := blockers[len(blockers)-1]
		if slices.Index(b.accounts, youngest) > slices.Index(b.accounts, a) {
			youngest.evict(min(youngest.total()+youngest.wants, b.whole()-1))
		}
		return false, nil
	case len(working) > 0:
		// Their uploads will go with them.
		return false, nil
	default:
		return false, Error{b.limit}
	}
}

func (a *Account) shortBy(n int64) int64 { return n - a.unclaimed() - a.budget.free() }
