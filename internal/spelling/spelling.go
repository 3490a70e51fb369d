// Package spelling finds the name that a mistyped word was meant for.
package spelling

import (
	"slices"
	"strings"
)

// IsNear reports whether a word could be a slip for a name.
func IsNear(word, name string) bool {
	word, name = strings.ToLower(word), strings.ToLower(name)
	return editDistance(word, name) <= min(1+len(name)/6, 3) || len(name) > 4 && strings.HasPrefix(word, name[:len(name)-1])
}

// Nearest returns the name that is the fewest slips from a word. There must be one.
func Nearest(word string, names []string) string {
	// A longer word is near nothing, and would cost much to compare.
	word = strings.ToLower(word[:min(len(word), 256)])
	return slices.MinFunc(names, func(a, b string) int {
		return editDistance(word, strings.ToLower(a)) - editDistance(word, strings.ToLower(b))
	})
}

// editDistance counts insertions, deletions, replacements and swaps.
func editDistance(a, b string) int {
	cost := make([][]int, len(a)+1)
	for i := range cost {
		cost[i] = make([]int, len(b)+1)
		for j := range cost[i] {
			switch {
			case i == 0 || j == 0:
				cost[i][j] = i + j
			case a[i-1] == b[j-1]:
				cost[i][j] = cost[i-1][j-1]
			case i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1]:
				cost[i][j] = 1 + min(cost[i-2][j-2], cost[i-1][j], cost[i][j-1])
			default:
				cost[i][j] = 1 + min(cost[i-1][j-1], cost[i-1][j], cost[i][j-1])
			}
		}
	}
	return cost[len(a)][len(b)]
}
