package config

import (
	"reflect"
	"slices"
	"strings"

	"github.com/cmpkit/cmpkit/internal/spelling"
)

// A field is a key that a plugin.yaml can have.
type field struct {
	name  string
	holds reflect.Type
}

func fieldsOf(structure reflect.Type) []field {
	var fields []field
	for _, f := range reflect.VisibleFields(structure) {
		if name, _, _ := strings.Cut(f.Tag.Get("json"), ","); name != "" && name != "-" {
			fields = append(fields, field{name, f.Type})
		} else if f.Anonymous {
			// Find's embedded Command hides the field of the same name.
			fields = append(fields, fieldsOf(f.Type)...)
		}
	}
	return fields
}

func isUnusedMetadata(path, key string) bool {
	return path == "metadata" && slices.ContainsFunc([]string{
		"annotations", "creationTimestamp", "finalizers", "generateName", "generation", "labels",
		"managedFields", "namespace", "ownerReferences", "resourceVersion", "uid",
	}, func(known string) bool { return strings.EqualFold(known, key) })
}

func isObsolete(key string) bool {
	return strings.EqualFold(key, "allowConcurrency") || strings.EqualFold(key, "lockRepo")
}

// keyFix guesses what was meant by an unknown key among some fields.
func keyFix(key string, siblings []field, path string) string {
	if isObsolete(key) {
		return "remove it: each request has its own copy of the repository"
	}
	isKey := func(name string) bool { return strings.EqualFold(name, key) }
	isNearKey := func(name string) bool { return spelling.IsNear(key, name) }
	if homes := homesOf(reflect.TypeFor[Plugin](), "", isKey); homes != nil {
		return "move it to " + nearest(homes, path)
	}
	var names []string
	for _, sibling := range siblings {
		if isNearKey(sibling.name) {
			return "did you mean " + sibling.name + "?"
		}
		names = append(names, sibling.name)
	}
	if homes := homesOf(reflect.TypeFor[Plugin](), "", isNearKey); homes != nil {
		return "did you mean " + nearest(homes, path) + "?"
	}
	return "the fields here are " + strings.Join(names, ", ")
}

// homesOf returns the paths of the fields whose names pass a test.
func homesOf(within reflect.Type, path string, wanted func(name string) bool) []string {
	if within.Kind() == reflect.Slice {
		within, path = within.Elem(), path+"[]"
	}
	if within.Kind() != reflect.Struct {
		return nil
	}
	var homes []string
	for _, f := range fieldsOf(within) {
		if wanted(f.name) {
			homes = append(homes, join(path, f.name))
		}
		homes = append(homes, homesOf(f.holds, join(path, f.name), wanted)...)
	}
	return homes
}

// nearest prefers the homes below the place where a key was written.
func nearest(homes []string, path string) string {
	if below := slices.DeleteFunc(slices.Clone(homes), func(home string) bool { return !strings.HasPrefix(home, path) }); len(below) > 0 {
		homes = below
	}
	return strings.Join(homes, " or ")
}
