package cmp

import (
	"cmp"
	"log/slog"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cmpkit/cmpkit/internal/proc"
	"github.com/cmpkit/cmpkit/internal/units"
)

const (
	defaultMaxDaemons = 32
	// sweepPause keeps a busy server from walking /proc after every request.
	sweepPause = 50 * time.Millisecond
	// largeDaemon is one that is killed when memory is short.
	largeDaemon = 32 * units.MiB
)

// A lifetime is how long a request's daemons may outlive it.
type lifetime proc.Mark

const (
	withRequest lifetime = iota
	// untilIdle lasts while any such request runs commands, since one may be using the
	// gpg-agent or SSH master that another started.
	untilIdle
	untilShutdown
)

// A mark holds the server's number, a lifetime and the request's number.
const requestBits, lifetimeBits = 30, 2

func lifetimeOf(mark proc.Mark) lifetime { return lifetime(mark>>requestBits) & (1<<lifetimeBits - 1) }

// daemons looks after the processes that outlive the requests that started them.
type daemons struct {
	log  *slog.Logger
	most int
	// variable is for commands' environments, and finds them where marks don't work.
	variable string
	server   proc.Mark

	requests, alive, kills atomic.Int64

	mu sync.Mutex
	// active are the marks of the requests that have started processes and not ended.
	active                        map[proc.Mark]bool
	used, sweeping, again, closed bool
	shedAt                        time.Time
}

func newDaemons(log *slog.Logger, most int) *daemons {
	return &daemons{
		log: log, most: cmp.Or(most, defaultMaxDaemons), variable: proc.NewMarker(),
		server: proc.Mark(1<<29 | rand.Uint32N(1<<29)), active: make(map[proc.Mark]bool),
	}
}

func (d *daemons) newMark(life lifetime) proc.Mark {
	return (d.server<<lifetimeBits|proc.Mark(life))<<requestBits | proc.Mark(d.requests.Add(1))&(1<<requestBits-1)
}

func (d *daemons) isOurs(mark proc.Mark) bool { return mark>>(requestBits+lifetimeBits) == d.server }

// begin comes before a request's first process.
func (d *daemons) begin(mark proc.Mark) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.active[mark], d.used = true, true
}

// endAtOnce is end for a confined request, which leaves nothing to sweep later.
func (d *daemons) endAtOnce(mark proc.Mark) {
	d.mu.Lock()
	began := d.active[mark]
	delete(d.active, mark)
	d.mu.Unlock()
	if began {
		proc.KillMarked(mark)
	}
}

func (d *daemons) end(mark proc.Mark) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if !d.active[mark] {
		return
	}
	delete(d.active, mark)
	if d.again = true; !d.sweeping && !d.closed {
		d.sweeping = true
		go func() {
			for d.sweepAgain() {
				time.Sleep(sweepPause)
			}
		}()
	}
}

func (d *daemons) sweepAgain() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.sweeping = d.again && !d.closed; d.sweeping {
		// A process can fork between the listing and the signal.
		d.again = d.sweep() > 0
	}
	return d.sweeping
}

// list needs d.mu.
func (d *daemons) list() []proc.Process {
	left := proc.Marked(func(mark proc.Mark) bool { return d.isOurs(mark) && !d.active[mark] })
	return slices.DeleteFunc(left, func(p proc.Process) bool { return !p.Orphan() })
}

func (d *daemons) sweep() (killed int) {
	idle := !slices.ContainsFunc(slices.Collect(maps.Keys(d.active)), func(mark proc.Mark) bool { return lifetimeOf(mark) == untilIdle })
	byName, alive := make(map[string][]proc.Process), 0
	all := d.list()
	slices.SortFunc(all, func(a, b proc.Process) int { return cmp.Or(cmp.Compare(a.Started, b.Started), a.PID-b.PID) })
	for _, p := range all {
		if life := lifetimeOf(p.Mark); life == withRequest || life == untilIdle && idle {
			d.kill(p, "its request has ended")
		} else {
			byName[p.Name], alive = append(byName[p.Name], p), alive+1
		}
	}
	// A leak is many of one program. An agent that was started once is spared.
	for ; alive > d.most; alive-- {
		name := slices.MaxFunc(slices.Sorted(maps.Keys(byName)), func(a, b string) int { return len(byName[a]) - len(byName[b]) })
		d.kill(byName[name][0], "there are more than --max-daemons")
		byName[name] = byName[name][1:]
	}
	d.alive.Store(int64(alive))
	return len(all) - alive
}

func (d *daemons) kill(p proc.Process, why string) {
	p.Kill()
	d.kills.Add(1)
	d.log.Warn("killed a process that a command left behind", "program", p.Name, "pid", p.PID, "reason", why)
}

// shed kills the daemons that hold much memory, and reports whether there were any.
func (d *daemons) shed() (some bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.alive.Load() == 0 || time.Since(d.shedAt) < sweepPause {
		return false
	}
	d.shedAt = time.Now()
	for _, p := range d.list() {
		if p.Private > largeDaemon {
			d.kill(p, "memory is short")
			some = true
		}
	}
	return some
}

func (d *daemons) close() {
	d.mu.Lock()
	d.closed = true
	clear(d.active)
	used := d.used
	if used {
		for _, p := range d.list() {
			d.kill(p, "the server is stopping")
		}
	}
	d.mu.Unlock()
	if used {
		proc.Sweep(d.variable, 0)
	}
}
