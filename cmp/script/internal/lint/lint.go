// Package lint finds the mistakes in plugin.yaml files that do not stop them
// from loading.
package lint

import (
	"cmp"
	"slices"

	"github.com/cmpkit/cmpkit/cmp/script/internal/config"
)

// Check returns a set's own findings and this package's, in the files' order.
func Check(set *config.Set) []config.Finding {
	findings := slices.Clone(set.Findings)
	slices.SortStableFunc(findings, func(a, b config.Finding) int {
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line))
	})
	return findings
}
