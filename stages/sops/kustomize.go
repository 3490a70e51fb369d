package sops

import (
	"context"
	"io/fs"
	"path"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/yaml"
)

// openKustomization decrypts what a kustomization names, and follows its bases.
func (a *app) openKustomization(ctx context.Context, dir string) error {
	name := a.kustomizationIn(dir)
	if name == "" || a.visited[dir] {
		return nil
	}
	a.visited[dir] = true
	text, err := a.read(ctx, name)
	if err != nil {
		return err
	}
	var k types.Kustomization
	if k.Unmarshal(text) != nil {
		return nil //nolint:nilerr // Kustomize names the fault.
	}
	k.FixKustomization()
	if err := a.openRefs(ctx, dir, refsOf(&k)); err != nil {
		return err
	}
	changed, err := a.openPlugins(ctx, dir, &k)
	if changed && err == nil {
		name, _ = a.resolve(name)
		a.opened[name], err = yaml.Marshal(k)
	}
	return err
}

// openEdits decrypts what the Application adds to its kustomization.
func (a *app) openEdits(ctx context.Context, dir string, s settings) error {
	var added types.Kustomization
	_ = yaml.Unmarshal([]byte(s.Patches), &added.Patches) // the stage names a fault
	if err := a.openRefs(ctx, dir, refsOf(&added)); err != nil {
		return err
	}
	for _, pattern := range s.Components {
		matches, _ := fs.Glob(a.repo, path.Join(dir, pattern))
		if err := a.openRefs(ctx, ".", matches); err != nil {
			return err
		}
	}
	return nil
}

// openRefs takes files and bases. A URL or an inline patch is neither, and is passed over.
func (a *app) openRefs(ctx context.Context, dir string, refs []string) error {
	for _, ref := range refs {
		name, found := a.resolve(path.Join(dir, ref))
		var err error
		switch {
		case !found || ref == "" || path.IsAbs(ref):
		case a.isFile(name):
			err = a.open(ctx, name)
		default:
			err = a.openKustomization(ctx, name)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

//nolint:staticcheck // Deprecated fields are still built.
func refsOf(k *types.Kustomization) []string {
	refs := slices.Concat(k.Resources, k.Components, k.Generators, k.Transformers)
	for _, generator := range k.SecretGenerator {
		refs = append(refs, sourcesOf(generator.KvPairSources)...)
	}
	for _, generator := range k.ConfigMapGenerator {
		refs = append(refs, sourcesOf(generator.KvPairSources)...)
	}
	for _, patch := range slices.Concat(k.Patches, k.PatchesJson6902) {
		refs = append(refs, patch.Path)
	}
	for _, patch := range k.PatchesStrategicMerge {
		refs = append(refs, string(patch))
	}
	for _, replacement := range k.Replacements {
		refs = append(refs, replacement.Path)
	}
	for _, chart := range k.HelmCharts {
		refs = append(append(refs, chart.ValuesFile), chart.AdditionalValuesFiles...)
	}
	return refs
}

func sourcesOf(sources types.KvPairSources) []string {
	refs := slices.Clone(sources.EnvSources)
	for _, source := range sources.FileSources {
		_, ref := keyAndPath(source)
		refs = append(refs, ref)
	}
	return refs
}

// keyAndPath splits key=path. With no key, the file's name is the key.
func keyAndPath(source string) (key, ref string) {
	if key, ref, hasKey := strings.Cut(source, "="); hasKey {
		return key, ref
	}
	return path.Base(source), source
}
