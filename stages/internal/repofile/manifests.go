package repofile

import (
	"fmt"
	"path"
	"slices"

	"github.com/gobwas/glob"
)

// SkipMarker in a file's text keeps Argo CD from rendering it.
const SkipMarker = "+argocd:skip-file-rendering"

// ManifestFilter tells which names a directory source renders, given its two patterns.
func ManifestFilter(include, exclude string) (func(name string) bool, error) {
	included, err := glob.Compile(include)
	if err != nil {
		return nil, fmt.Errorf("parameter include: %w", err)
	}
	excluded, err := glob.Compile(exclude)
	if err != nil {
		return nil, fmt.Errorf("parameter exclude: %w", err)
	}
	return func(name string) bool {
		return slices.Contains([]string{".yaml", ".yml", ".json", ".jsonnet"}, path.Ext(name)) &&
			(include == "" || included.Match(name)) && (exclude == "" || !excluded.Match(name))
	}, nil
}
