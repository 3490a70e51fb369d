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
	sides  func() (peer, ours side)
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
	// The first round warms both up: clones, workers, the page cache.
	for round := range rounds + 1 {
		var answers [2][]manifest.Object
		for i, turn := range []side{peer, ours} {
			work := turn()
			b.awaitQuiet()
			start := time.Now()
			read := work()
			if round > 0 {
				times[i] = append(times[i], time.Since(start))
			}
			answers[i] = read()
		}
		if !r.unlike && !reflect.DeepEqual(answers[0], answers[1]) {
			b.t.Fatalf("%s: the answers differ:\n%v\n%v", r.name, answers[0], answers[1])
		}
	}
	ratio := quantile(times[0], 2) / quantile(times[1], 2)
	fmt.Printf("| %s | %s | %s | %.2f |\n", r.name, summary(times[0]), summary(times[1]), ratio)
}

// quantile returns a quartile in milliseconds; the second is the median.
func quantile(times []time.Duration, quartile int) float64 {
	sorted := slices.Sorted(slices.Values(times))
	return sorted[(len(sorted)-1)*quartile/4].Seconds() * 1000
}

func summary(times []time.Duration) string {
	digits := 0
	if quantile(times, 2) < 100 {
		digits = 1
	}
	return fmt.Sprintf("%.*f (%.*f–%.*f)", digits, quantile(times, 2), digits, quantile(times, 1), digits, quantile(times, 3))
}
