package kustomize

import (
	"regexp"
	"slices"
	"strconv"

	"sigs.k8s.io/kustomize/api/resource"
	"sigs.k8s.io/kustomize/api/types"

	"github.com/cmpkit/cmpkit/cmp"
)

// Most of a large chart is the schemas of its CRDs, and Kustomize copies a map once
// for each level above it as it reads. Its own transformers never look at a schema. So
// rendered objects reach it without theirs, unless a kustomization might.

const definitionKind = "CustomResourceDefinition"

// withheld is what Kustomize has not been shown.
type withheld struct {
	// files have the objects of each added file, with a name in place of each schema.
	files    map[string]cmp.Manifests
	schemas  map[string]any
	revealed bool
}

// put makes objects the content of a file. It takes them over.
func (b *build) put(file place, objects cmp.Manifests) place {
	if w := &b.withheld; !w.revealed {
		w.files[file.abs()] = objects
		for _, version := range versionsWithSchemas(objects) {
			name := "cmpkit-withheld-" + strconv.Itoa(len(w.schemas))
			w.schemas[name], version["schema"] = version["schema"], name
		}
	}
	var stream []byte
	for _, object := range objects {
		stream = appendDocument(stream, object)
	}
	b.added[file.abs()] = stream
	return file
}

// reveal gives Kustomize the whole of every object, from now on.
func (b *build) reveal() {
	w := &b.withheld
	if w.revealed = true; len(w.schemas) == 0 {
		return
	}
	for abs, objects := range w.files {
		file, _, _ := b.find(abs)
		b.put(file, w.restore(objects))
	}
	w.schemas = nil
}

func (w *withheld) restore(objects cmp.Manifests) cmp.Manifests {
	for _, version := range versionsWithSchemas(objects) {
		if name, _ := version["schema"].(string); w.schemas[name] != nil {
			version["schema"] = w.schemas[name]
		}
	}
	return objects
}

func versionsWithSchemas(objects cmp.Manifests) (found []cmp.Object) {
	for _, object := range objects {
		spec, _ := object["spec"].(cmp.Object)
		versions, _ := spec["versions"].([]any)
		for _, item := range versions {
			if version, _ := item.(cmp.Object); object["kind"] == definitionKind && version["schema"] != nil {
				found = append(found, version)
			}
		}
	}
	return found
}

// mayReachSchemas reports whether a prepared kustomization can name a field of a CRD.
// Plugins can too, and are not examined.
func (s *scope) mayReachSchemas(k *types.Kustomization) bool {
	vars, jsonPatches, mergePatches := k.Vars, k.PatchesJson6902, k.PatchesStrategicMerge //nolint:staticcheck // Deprecated, and still built.
	if len(k.Replacements)+len(vars)+len(k.Configurations)+len(k.Crds) > 0 ||
		slices.ContainsFunc(k.Labels, func(l types.Label) bool { return len(l.FieldSpecs) > 0 }) {
		return true
	}
	patches := slices.Concat(k.Patches, jsonPatches)
	for _, text := range mergePatches {
		if _, err := resources.SliceFromBytes([]byte(text)); err == nil {
			patches = append(patches, types.Patch{Patch: string(text)})
		} else {
			patches = append(patches, types.Patch{Path: string(text)})
		}
	}
	return slices.ContainsFunc(patches, s.mayPatchDefinition)
}

func (s *scope) mayPatchDefinition(patch types.Patch) bool {
	if patch.Target != nil {
		// The kind is a regular expression, and an empty one matches all.
		matches, err := regexp.MatchString(patch.Target.Kind, definitionKind)
		return matches || err != nil
	}
	text := []byte(patch.Patch)
	if patch.Path != "" {
		text, _ = s.ReadFile(s.dir.join(patch.Path).abs())
	}
	patches, err := resources.SliceFromBytes(text)
	return err != nil || slices.ContainsFunc(patches, func(r *resource.Resource) bool { return r.GetKind() == definitionKind })
}
