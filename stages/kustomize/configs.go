package kustomize

import (
	"context"
	"fmt"
	"path"
	"strings"

	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/resource"
	"sigs.k8s.io/kustomize/api/types"
)

// configs prepares an entry of generators, transformers or validators. It holds or
// names the configurations of Kustomize's built-in plugins, which name files in turn.
func (s *scope) configs(ctx context.Context, entry string) (string, error) {
	s.reveal()
	if configs, err := resources.SliceFromBytes([]byte(entry)); err == nil {
		text, err := s.rewriteConfigs(ctx, configs)
		return string(text), err
	}
	ref, isBase, err := s.locate(ctx, entry)
	if err != nil {
		return "", err
	}
	var configs []*resource.Resource
	abs := path.Join(s.dir.abs(), ref)
	beside, label := s.dir, s.unmount(abs)
	if isBase {
		configs, err = s.buildConfigs(ctx, abs)
	} else {
		// Beside the original, the copy falls under the same load restriction.
		file, _, _ := s.find(abs)
		beside = file.parent()
		var text []byte
		if text, err = s.ReadFile(abs); err == nil {
			configs, err = resources.SliceFromBytes(text)
		}
	}
	var text []byte
	if err == nil {
		text, err = s.rewriteConfigs(ctx, configs)
	}
	if err != nil {
		return "", fmt.Errorf("%s: %w", label, err)
	}
	return reference(s.dir.abs(), s.add(beside, label, text).abs()), nil
}

// buildConfigs builds a base of configurations now, since its own patches may change
// the paths in them.
func (s *scope) buildConfigs(ctx context.Context, base string) ([]*resource.Resource, error) {
	dir := s.mount(tree{})
	text, err := marshal(types.Kustomization{
		Resources:   []string{reference(dir.abs(), base)},
		SortOptions: &types.SortOptions{Order: types.FIFOSortOrder},
		// Configurations are often marked as local, which a build of their own would drop.
		CommonAnnotations: map[string]string{konfig.IgnoredByKustomizeAnnotation: "false"},
	})
	if err != nil {
		return nil, err
	}
	s.added[dir.join(konfig.DefaultKustomizationFileName()).abs()] = text
	return s.run(ctx, dir)
}

func (s *scope) rewriteConfigs(ctx context.Context, configs []*resource.Resource) (stream []byte, _ error) {
	for _, config := range configs {
		fields, err := s.pathFields(config)
		if err != nil {
			return nil, err
		}
		value, err := plain(config)
		for field, rewrite := range fields {
			if err == nil {
				value, err = rewriteField(ctx, value, strings.Split(field, "."), rewrite)
			}
		}
		if err != nil {
			return nil, fmt.Errorf("%s %s: %w", config.GetKind(), config.GetName(), err)
		}
		stream = appendDocument(stream, value)
	}
	return stream, nil
}

// pathFields returns the fields of a plugin that name files. A plugin that is not
// listed is refused, since a later Kustomize may add one that reads some.
func (s *scope) pathFields(config *resource.Resource) (map[string]rewriter, error) {
	if config.GetApiVersion() != konfig.BuiltinPluginApiVersion {
		return nil, fmt.Errorf("%s %s is an external plugin, and no program is run for a kustomization", config.GetKind(), config.GetName())
	}
	switch kind := config.GetKind(); kind {
	case "PatchTransformer", "PatchJson6902Transformer":
		return map[string]rewriter{"path": s.file}, nil
	case "PatchStrategicMergeTransformer":
		return map[string]rewriter{"paths": s.patchOrFile}, nil
	case "ReplacementTransformer":
		return map[string]rewriter{"replacements.path": s.file}, nil
	case "ValueAddTransformer":
		return map[string]rewriter{"targetFilePath": s.file}, nil
	case "ConfigMapGenerator", "SecretGenerator":
		return map[string]rewriter{"files": s.keyedFile, "envs": s.file}, nil
	case "AnnotationsTransformer", "HashTransformer", "IAMPolicyGenerator", "ImageTagTransformer", "LabelTransformer", "NamespaceTransformer",
		"PrefixSuffixTransformer", "PrefixTransformer", "ReplicaCountTransformer", "SuffixTransformer":
		return nil, nil
	case "HelmChartInflationGenerator":
		return nil, fmt.Errorf("%s %s is not supported; list the chart under helmCharts", kind, config.GetName())
	default:
		return nil, fmt.Errorf("there is no built-in plugin %s", kind)
	}
}

// rewriteField rewrites the strings at a path of keys, through any lists. Plugins
// decode with encoding/json, which ignores the case of keys.
func rewriteField(ctx context.Context, value any, keys []string, rewrite rewriter) (_ any, err error) {
	switch typed := value.(type) {
	case string:
		if len(keys) == 0 && typed != "" {
			return rewrite(ctx, typed)
		}
	case []any:
		for i := 0; i < len(typed) && err == nil; i++ {
			typed[i], err = rewriteField(ctx, typed[i], keys, rewrite)
		}
	case map[string]any:
		for key, member := range typed {
			if err == nil && len(keys) > 0 && strings.EqualFold(key, keys[0]) {
				typed[key], err = rewriteField(ctx, member, keys[1:], rewrite)
			}
		}
	}
	return value, err
}
