package cli

import (
	"fmt"
	"io"
	"time"

	"github.com/cmpkit/cmpkit/internal/engine"
	"github.com/cmpkit/cmpkit/internal/units"
)

// Timings collects the phases of a command, its own and the engine's.
type Timings struct {
	phases []engine.Phase
	packed int64
}

func (t *Timings) add(phase engine.Phase) { t.phases = append(t.phases, phase) }

// start returns the function that ends the phase.
func (t *Timings) start(name string) (end func()) {
	start := time.Now()
	return func() { t.add(engine.Phase{Name: name, Duration: time.Since(start)}) }
}

func (t *Timings) write(to io.Writer) {
	var total time.Duration
	line := func(name string, d time.Duration, note string) {
		fmt.Fprintf(to, "%-10s %9.1f ms%s\n", name, float64(d)/float64(time.Millisecond), note)
	}
	for _, phase := range engine.Totals(t.phases) {
		total += phase.Duration
		line(phase.Name, phase.Duration, "")
	}
	line("total", total, fmt.Sprintf("  (%s packed)", units.Bytes(t.packed)))
}
