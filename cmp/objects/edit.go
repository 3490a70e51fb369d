package objects

import (
	"errors"
	"fmt"
	"strings"

	"github.com/cmpkit/cmpkit/internal/manifest"
)

// edit changes an object, or each item of a List, and names it in an error.
func edit(object map[string]any, change func(map[string]any) error) (err error) {
	id := Identify(object)
	switch {
	case object == nil:
		return errors.New("the object is nil")
	case strings.HasSuffix(id.Kind, "List") && object["items"] != nil:
		err = eachAt(object, "items", func(item map[string]any) error { return edit(item, change) })
	default:
		err = change(object)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", id, err)
	}
	return nil
}

// mapAt returns a member as a map that is part of its parent, or nil for null.
func mapAt(parent map[string]any, key string) (map[string]any, error) {
	child, err := asMap(parent[key])
	if err != nil {
		return nil, fmt.Errorf("%s: %w", key, err)
	}
	if child != nil {
		parent[key] = child
	}
	return child, nil
}

// eachAt visits the items of a member, as maps that are part of its parent.
func eachAt(parent map[string]any, key string, visit func(map[string]any) error) error {
	items, err := as[[]any](parent[key], "a list")
	if err != nil {
		return fmt.Errorf("%s: %w", key, err)
	}
	if items != nil {
		parent[key] = items
	}
	for i := range items {
		item, err := asMap(items[i])
		if item != nil {
			items[i] = item
			err = visit(item)
		}
		if err != nil {
			return fmt.Errorf("%s[%d]: %w", key, i, err)
		}
	}
	return nil
}

func asMap(value any) (map[string]any, error) { return as[map[string]any](value, "a map") }

// as returns a value that is a T already, and otherwise a copy that is one.
func as[T map[string]any | []any](value any, wanted string) (T, error) {
	if typed, ok := value.(T); ok || value == nil {
		return typed, nil
	}
	plain, err := manifest.Copy(value)
	typed, ok := plain.(T)
	if !ok && plain != nil {
		return nil, fmt.Errorf("found a %T, not %s", value, wanted)
	}
	return typed, err
}
