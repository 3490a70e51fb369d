package memory

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/cmpkit/cmpkit/internal/units"
)

func TestWhoGivesWay(t *testing.T) {
	type use struct{ processes, claim int64 }
	for name, tc := range map[string]struct {
		mebibytes []use
		want      []bool
	}{
		"the largest":                         {[]use{{100, 0}, {120, 0}, {5, 0}}, []bool{false, true, false}},
		"a latecomer, and not who has waited": {[]use{{120, 168}, {100, 0}}, []bool{false, true}},
		"one that has outgrown its claim":     {[]use{{200, 168}, {20, 0}}, []bool{true, false}},
		"never one that is too small to help": {[]use{{120, 168}, {0, 0}}, []bool{true, false}},
	} {
		b := new(Budget)
		for _, u := range tc.mebibytes {
			b.accounts = append(b.accounts, &Account{processes: u.processes * units.MiB, claim: u.claim * units.MiB, cancel: func(error) {}})
		}
		b.evict(16*units.MiB, smallRequest)
		var got []bool
		for _, a := range b.accounts {
			got = append(got, a.evicted != nil)
		}
		assert.Equal(t, tc.want, got, name)
	}
}

func TestProcessesGiveWayEarlyBesideALargeHeap(t *testing.T) {
	for name, tc := range map[string]struct{ heap, processes, want int64 }{
		"within the capacity": {heap: 150, processes: 50},
		"beyond it":           {heap: 150, processes: 60, want: 10},
		"beside a small heap": {heap: 20, processes: 200},
	} {
		b := &Budget{limit: 256 * units.MiB, outside: tc.processes * units.MiB, accounts: []*Account{{heap: tc.heap * units.MiB}}}
		assert.Equal(t, tc.want*units.MiB, b.overdraft(), name)
	}
}
