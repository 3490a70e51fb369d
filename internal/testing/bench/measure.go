package main

import (
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/cmpkit/cmpkit/internal/manifest"
)

// A side prepares one turn and returns the work to time. That returns its answer,
// which is read after the clock has stopped.
type side func() (work func() answer)

type answer func() []manifest.Object

// A row compares a peer with cmpkit. Its sides are set up only if it runs.
type row struct {
	name string
	// quick rows take more turns.
	quick bool
	// unlike means that the sides do different jobs, so their answers differ.
	unlike bool
	// warm means that setting the sides up has warmed them, so every turn is timed.
	warm  bool
	sides func() (peer, ours side)
}

func (b *bench) compare(r row) {
	if !b.only.MatchString(r.name) {
		return
	}
	peer, ours := r.sides()
	rounds := b.rounds
	if r.quick {
		rounds *= 10
	}
	var times [2][]time.Duration
	takeTurns := func() {
		var answers [2][]manifest.Object
		for i, turn := range []side{peer, ours} {
			work := turn()
			b.awaitQuiet()
			start := time.Now()
			read := work()
			times[i] = append(times[i], time.Since(start))
			answers[i] = read()
		}
		if !r.unlike && !reflect.DeepEqual(answers[0], answers[1]) {
			b.t.Fatalf("%s: the answers differ:\n%.2000s\n%.2000s", r.name, fmt.Sprint(answers[0]), fmt.Sprint(answers[1]))
		}
	}
	if !r.warm {
		// For clones, workers and the page cache.
		takeTurns()
		times = [2][]time.Duration{}
	}
	for start := time.Now(); len(times[0]) == 0 || len(times[0]) < rounds && time.Since(start) < b.perRow; {
		takeTurns()
	}
	ratio := quantile(times[0], 2) / quantile(times[1], 2)
	fmt.Printf("| %s | %s | %s | %.2f | %d |\n", r.name, summary(times[0]), summary(times[1]), ratio, len(times[0]))
}

// quantile returns a quartile in milliseconds; the second is the median.
func quantile(times []time.Duration, quartile int) float64 {
	sorted := slices.Sorted(slices.Values(times))
	// Between two turns it lies in proportion, or the median of two would be the faster.
	below, part := (len(sorted)-1)*quartile/4, time.Duration((len(sorted)-1)*quartile%4)
	return (sorted[below]*(4-part) + sorted[min(below+1, len(sorted)-1)]*part).Seconds() * 1000 / 4
}

func summary(times []time.Duration) string {
	digits := 0
	if quantile(times, 2) < 100 {
		digits = 1
	}
	return fmt.Sprintf("%.*f (%.*f–%.*f)", digits, quantile(times, 2), digits, quantile(times, 1), digits, quantile(times, 3))
}
