package objects

import (
	"fmt"
	"maps"
)

// SetLabel sets one of an object's own labels, and keeps the others. Selectors and
// pod templates do not change, even if they share the labels' map.
func SetLabel(object map[string]any, key, value string) error {
	return setMetadata(object, "labels", key, value)
}

// SetAnnotation is [SetLabel] for an annotation.
func SetAnnotation(object map[string]any, key, value string) error {
	return setMetadata(object, "annotations", key, value)
}

func setMetadata(object map[string]any, field, key, value string) error {
	return edit(object, func(object map[string]any) error {
		metadata, err := mapAt(object, "metadata")
		if err != nil {
			return err
		}
		old, err := asMap(metadata[field])
		if err != nil {
			return fmt.Errorf("metadata: %s: %w", field, err)
		}
		if metadata == nil {
			metadata = make(map[string]any)
			object["metadata"] = metadata
		}
		entries := make(map[string]any, len(old)+1)
		maps.Copy(entries, old)
		entries[key], metadata[field] = value, entries
		return nil
	})
}
