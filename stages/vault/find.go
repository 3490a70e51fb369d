package vault

import (
	"encoding/base64"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/cmpkit/cmpkit/cmp"
	"github.com/cmpkit/cmpkit/cmp/objects"
)

const (
	pathAnnotation          = "avp.kubernetes.io/path"
	versionAnnotation       = "avp.kubernetes.io/secret-version"
	kvVersionAnnotation     = "avp.kubernetes.io/kv-version"
	ignoreAnnotation        = "avp.kubernetes.io/ignore"
	removeMissingAnnotation = "avp.kubernetes.io/remove-missing"
)

// A finder gathers the fields of one object.
type finder struct {
	scope
	object        objects.ID
	removeMissing bool
	fields        []*field
}

// findFields returns the strings that have placeholders, in a fixed order.
func findFields(in cmp.Manifests) ([]*field, error) {
	var all []*field
	for _, object := range in {
		metadata, _ := object["metadata"].(cmp.Object)
		annotations, _ := metadata["annotations"].(cmp.Object)
		text := func(name string) string {
			if annotations[name] == nil {
				return ""
			}
			return fmt.Sprint(annotations[name])
		}
		if ignore, _ := strconv.ParseBool(text(ignoreAnnotation)); ignore {
			continue
		}
		f := finder{object: objects.Identify(object)}
		f.ref = Ref{Path: text(pathAnnotation), Version: text(versionAnnotation), KVVersion: text(kvVersionAnnotation)}
		_, f.short = annotations[pathAnnotation]
		f.removeMissing, _ = strconv.ParseBool(text(removeMissingAnnotation))
		if f.removeMissing && f.object.Kind != "Secret" && f.object.Kind != "ConfigMap" {
			return nil, fmt.Errorf("%s: %s is only for a Secret or a ConfigMap", f.object, removeMissingAnnotation)
		}
		f.inMap(object, nil)
		slices.SortFunc(f.fields, func(a, b *field) int { return strings.Compare(a.path, b.path) })
		all = append(all, f.fields...)
	}
	return all, nil
}

func (f *finder) inMap(parent cmp.Object, path []string) {
	for key, value := range parent {
		path := append(path, key)
		switch value := value.(type) {
		case cmp.Object:
			f.inMap(value, path)
		case []any:
			f.inList(value, path)
		case string:
			if found := f.inString(value, path); found != nil {
				found.set = func(value any) { parent[key] = value }
				if f.removeMissing {
					found.remove = func() { delete(parent, key) }
				}
			}
		}
	}
}

// inList leaves out lists directly within lists, as argocd-vault-plugin does.
func (f *finder) inList(list []any, path []string) {
	for at, value := range list {
		path := append(path, strconv.Itoa(at))
		switch value := value.(type) {
		case cmp.Object:
			f.inMap(value, path)
		case string:
			if found := f.inString(value, path); found != nil {
				found.set = func(value any) { list[at] = value }
			}
		}
	}
}

func (f *finder) inString(text string, path []string) *field {
	var encoded bool
	if f.object.Kind == "Secret" {
		if decoded, err := base64.StdEncoding.DecodeString(text); err == nil {
			text, encoded = string(decoded), true
		}
	}
	placeholders := f.placeholders(text)
	if len(placeholders) == 0 {
		return nil
	}
	found := &field{object: f.object, path: strings.Join(path, "."), text: text, encoded: encoded, placeholders: placeholders}
	f.fields = append(f.fields, found)
	return found
}
