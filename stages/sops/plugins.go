package sops

import (
	"context"
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/types"

	"github.com/cmpkit/cmpkit/cmp"
	"github.com/cmpkit/cmpkit/cmp/objects"
)

// openPlugins decrypts the files that Kustomize's built-in plugins name, and replaces
// ksops generators. It reports whether it has changed the kustomization.
func (a *app) openPlugins(ctx context.Context, dir string, k *types.Kustomization) (changed bool, _ error) {
	for _, entry := range slices.Concat(k.Generators, k.Transformers) {
		for _, config := range a.configsIn(ctx, dir, entry) {
			var names struct {
				types.KvPairSources
				Path  string
				Paths []string
			}
			if config["apiVersion"] != konfig.BuiltinPluginApiVersion || convert(config, &names) != nil {
				continue
			}
			if err := a.openRefs(ctx, dir, slices.Concat(sourcesOf(names.KvPairSources), names.Paths, []string{names.Path})); err != nil {
				return false, err
			}
		}
	}
	entries := k.Generators
	k.Generators = nil
	edit := generated{app: a, dir: dir, k: k}
	for _, entry := range entries {
		configs := a.configsIn(ctx, dir, entry)
		if !slices.ContainsFunc(configs, isKsops) {
			k.Generators = append(k.Generators, entry)
			continue
		}
		changed = true
		for _, config := range configs {
			if err := edit.replace(ctx, config); err != nil {
				return false, fmt.Errorf("%s: generator %s: %w", a.show(a.kustomizationIn(dir)), objects.Identify(config).Name, err)
			}
		}
	}
	return changed, nil
}

// configsIn returns the configurations that an entry names, or holds as text.
func (a *app) configsIn(ctx context.Context, dir, entry string) cmp.Manifests {
	text, err := a.read(ctx, path.Join(dir, entry))
	if err != nil {
		text = []byte(entry)
	}
	configs, _ := cmp.Parse(entry, text)
	return configs
}

func isKsops(config cmp.Object) bool {
	id := objects.Identify(config)
	return id.Group == "viaduct.ai" && strings.HasPrefix(id.Kind, "ksops")
}

func convert[T any](from cmp.Object, to *T) error {
	text, err := json.Marshal(from)
	if err != nil {
		return err
	}
	return json.Unmarshal(text, to)
}
