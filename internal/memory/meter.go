package memory

import (
	"context"
	"runtime"
	"runtime/metrics"
	"time"
)

// largeDocument is one that a request does not parse two of at once.
const largeDocument = 4 * smallRequest

// A Meter holds a parser to an account. It is a manifest.Meter.
type Meter struct {
	ctx     context.Context
	account *Account
}

// Meter returns one whose waits end with ctx.
func (a *Account) Meter(ctx context.Context) Meter { return Meter{ctx, a} }

// Anonymously meters a parser whose request is not known. It waits only so long,
// since that request may be what it is waiting for. Its error then has Run try the
// request again.
func (b *Budget) Anonymously(parse func(Meter)) {
	const patience = 10 * time.Second
	ctx, cancel := context.WithTimeoutCause(context.Background(), patience, errGaveWay)
	defer cancel()
	a := b.open(func() func() { return func() {} })
	defer a.close()
	a.cancel = func(error) {}
	parse(a.Meter(ctx))
}

// Keep reserves what a parsed document takes for the rest of the request.
func (m Meter) Keep(n int64) error { return m.account.Reserve(m.ctx, n) }

// Begin reserves what parsing one document may take. An estimate can be far too
// high, so one past the limit is not refused if the parser can be watched. It then
// gets all that there is, and must call check as it reads.
func (m Meter) Begin(estimate int64, watchable bool) (check func() error, end func(), err error) {
	a, b := m.account, m.account.budget
	unlock := func() {}
	if estimate > largeDocument {
		a.parsing.Lock()
		unlock = a.parsing.Unlock
	}
	room := estimate
	if watchable && estimate > largeDocument {
		room = min(estimate, a.mostPossible())
	}
	if err := a.Reserve(m.ctx, room); err != nil {
		unlock()
		return nil, nil, err
	}
	end = func() {
		a.Release(room)
		unlock()
	}
	if room == estimate {
		return nil, end, nil
	}
	runtime.GC()
	// Making values of the parser's tree takes about as much again.
	limit := heapInUse() + room*45/100
	return func() error {
		if heapInUse() > limit+room/20 {
			if runtime.GC(); heapInUse() > limit {
				return Error{b.limit}
			}
		}
		return context.Cause(m.ctx)
	}, end, nil
}

// mostPossible is what the account could have once other requests have finished.
func (a *Account) mostPossible() int64 {
	b := a.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	b.shed()
	b.measure(guardPoll)
	b.measureProcesses(waitPoll)
	most := b.free() + a.unclaimed()
	for _, other := range b.accounts {
		if other != a {
			most += other.total() + other.unclaimed()
		}
	}
	return max(most-b.slack(), largeDocument)
}

func heapInUse() int64 {
	sample := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
	metrics.Read(sample)
	return int64(sample[0].Value.Uint64())
}
