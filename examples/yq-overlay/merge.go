package yqoverlay

import (
	"slices"

	"go.yaml.in/yaml/v3"
)

// merge returns base * overlay. It changes neither, so an alias keeps the
// value that its anchor has in its own file.
func merge(base, overlay *yaml.Node) *yaml.Node {
	switch {
	case base.Kind == yaml.MappingNode && overlay.Kind == yaml.MappingNode:
		return mergeMappings(base, overlay)
	case base.Kind == yaml.ScalarNode && overlay.Tag == "!!str" && overlay.Style == 0:
		// yq keeps the base's quotes, so a bare no that replaces "yes" stays a string.
		quoted := *overlay
		quoted.Style = base.Style
		return &quoted
	default:
		return overlay
	}
}

func mergeMappings(base, overlay *yaml.Node) *yaml.Node {
	// Content alternates keys and values. Like yq, match keys by their text.
	positions := make(map[string]int, len(base.Content)/2)
	for i := 0; i < len(base.Content); i += 2 {
		positions[keyText(base.Content[i])] = i
	}
	merged := *base
	merged.Content = slices.Clone(base.Content)
	for pair := range slices.Chunk(overlay.Content, 2) {
		key := keyText(pair[0])
		if i, ok := positions[key]; ok {
			merged.Content[i+1] = merge(base.Content[i+1], pair[1])
			delete(positions, key) // so that a repeated key stays one, and is reported
		} else {
			merged.Content = append(merged.Content, pair...)
		}
	}
	return &merged
}

func keyText(key *yaml.Node) string {
	if key.Kind == yaml.AliasNode {
		return key.Alias.Value
	}
	return key.Value
}
