package standin

import (
	"fmt"
	"io"
	"time"

	"github.com/cmpkit/cmpkit/internal/units"
)

// Timings collects the phases of a command, its own and the pipeline's.
type Timings struct {
	names  []string
	spent  map[string]time.Duration
	packed int64
}

// Add counts time towards a phase.
func (t *Timings) Add(name string, spent time.Duration) {
	if t.spent == nil {
		t.spent = make(map[string]time.Duration)
	}
	if _, known := t.spent[name]; !known {
		t.names = append(t.names, name)
	}
	t.spent[name] += spent
}

// start returns the function that ends the phase.
func (t *Timings) start(name string) (end func()) {
	start := time.Now()
	return func() { t.Add(name, time.Since(start)) }
}

// Write lists the phases in the order that they first came.
func (t *Timings) Write(to io.Writer) {
	var total time.Duration
	line := func(name string, d time.Duration, note string) {
		fmt.Fprintf(to, "%-10s %9.1f ms%s\n", name, float64(d)/float64(time.Millisecond), note)
	}
	for _, name := range t.names {
		total += t.spent[name]
		line(name, t.spent[name], "")
	}
	line("total", total, fmt.Sprintf("  (%s packed)", units.Bytes(t.packed)))
}
