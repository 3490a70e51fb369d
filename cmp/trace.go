package cmp

import (
	"context"
	"slices"
	"sync"
	"time"
)

// The phases of a request.
const (
	phaseUpload     = "upload"
	phaseQueue      = "queue"
	phaseMemory     = "memory"
	phaseMatch      = "match"
	phaseParameters = "parameters"
	phaseExtract    = "extract"
	phaseInit       = "init"
	phaseGenerate   = "generate"
)

// totals sums phases by name, in the order that the names first come.
func totals(phases []Phase) []Phase {
	var totals []Phase
	for _, phase := range phases {
		if at := slices.IndexFunc(totals, func(p Phase) bool { return p.Name == phase.Name }); at >= 0 {
			totals[at].Duration += phase.Duration
		} else {
			totals = append(totals, phase)
		}
	}
	return totals
}

// A trace records where a request is. An abandoned plugin may still be writing
// to it while the reply is made.
type trace struct {
	mu    sync.Mutex
	ended <-chan struct{}
	progress
}

type progress struct {
	plugin *plugin
	phases []Phase
}

func newTrace(plugin *plugin) *trace {
	return &trace{progress: progress{plugin: plugin, phases: []Phase{{Name: phaseUpload, Start: time.Now()}}}}
}

// stopAt keeps the trace at the phase in which ctx ends.
func (t *trace) stopAt(ctx context.Context) { t.ended = ctx.Done() }

func (t *trace) update(change func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	select {
	case <-t.ended:
	default:
		change()
	}
}

func (t *trace) enter(name string) {
	t.update(func() {
		now, last := time.Now(), &t.phases[len(t.phases)-1]
		last.Duration = now.Sub(last.Start)
		t.phases = append(t.phases, Phase{Name: name, Start: now})
	})
}

func (t *trace) current() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.phases[len(t.phases)-1].Name
}

func (t *trace) setPlugin(plugin *plugin) { t.update(func() { t.plugin = plugin }) }

func (t *trace) snapshot() progress {
	t.mu.Lock()
	defer t.mu.Unlock()
	phases := slices.Clone(t.phases)
	last := &phases[len(phases)-1]
	last.Duration = time.Since(last.Start)
	return progress{plugin: t.plugin, phases: phases}
}
