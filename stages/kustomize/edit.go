package kustomize

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/pkg/util"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/yaml"
)

// edit changes the app's kustomization as Argo CD does with "kustomize edit".
func (b *build) edit(k *types.Kustomization, dir string) error {
	s := b.settings
	k.NamePrefix, k.NameSuffix = cmp.Or(s.NamePrefix, k.NamePrefix), cmp.Or(s.NameSuffix, k.NameSuffix)
	k.Namespace = cmp.Or(s.Namespace, k.Namespace)
	setReplicas(k, s.Replicas)
	return errors.Join(b.setImages(k), b.addLabels(k), b.addAnnotations(k), addPatches(k, s.Patches), b.addComponents(k, dir))
}

func setReplicas(k *types.Kustomization, counts map[string]int64) {
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		k.Replicas = slices.DeleteFunc(k.Replicas, func(r types.Replica) bool { return r.Name == name })
		k.Replicas = append(k.Replicas, types.Replica{Name: name, Count: counts[name]})
	}
}

func (b *build) setImages(k *types.Kustomization) error {
	if len(b.settings.Images) == 0 {
		return nil
	}
	written := make(map[string]types.Image)
	for _, image := range slices.Backward(k.Images) {
		written[image.Name] = image
	}
	images := maps.Clone(written)
	for _, text := range b.settings.Images {
		image, err := parseImage(b.expand(text))
		if err != nil {
			return err
		}
		old := written[image.Name]
		image.NewName, image.NewTag, image.Digest = unlessStar(image.NewName, old.NewName), unlessStar(image.NewTag, old.NewTag), unlessStar(image.Digest, old.Digest)
		images[image.Name] = image
	}
	// The order shows where one entry's new name is another's name.
	k.Images = slices.SortedFunc(maps.Values(images), func(x, y types.Image) int { return cmp.Compare(x.Name, y.Name) })
	return nil
}

func unlessStar(given, old string) string {
	if given == "*" {
		return old
	}
	return given
}

func parseImage(text string) (image types.Image, _ error) {
	name, replacement, renames := strings.Cut(text, "=")
	if renames && name != "" {
		image.Name = name
		image.NewName, image.NewTag, image.Digest = util.SplitImageName(replacement)
		return image, nil
	}
	if image.Name, image.NewTag, image.Digest = util.SplitImageName(strings.TrimPrefix(text, "=")); image.Name == text {
		return image, fmt.Errorf("parameter images: %q changes nothing; write name:tag, name@digest or name=other:tag", text)
	}
	return image, nil
}

func (b *build) addLabels(k *types.Kustomization) error {
	s, labels := b.settings, &k.CommonLabels //nolint:staticcheck // Argo CD edits the deprecated field.
	switch {
	case len(s.Labels) == 0:
		return nil
	case s.LabelWithoutSelector:
		at := slices.IndexFunc(k.Labels, func(l types.Label) bool { return !l.IncludeSelectors && l.IncludeTemplates == s.LabelIncludeTemplates })
		if at < 0 {
			at, k.Labels = len(k.Labels), append(k.Labels, types.Label{IncludeTemplates: s.LabelIncludeTemplates})
		}
		labels = &k.Labels[at].Pairs
	case s.LabelIncludeTemplates:
		return errors.New("parameter label-include-templates needs label-without-selector")
	}
	return addPairs(labels, "common-labels", s.Labels, s.ForceLabels, b.expand)
}

func (b *build) addAnnotations(k *types.Kustomization) error {
	expand := func(value string) string { return value }
	if b.settings.AnnotationsEnvsubst {
		expand = b.expand
	}
	return addPairs(&k.CommonAnnotations, "common-annotations", b.settings.Annotations, b.settings.ForceAnnotations, expand)
}

func addPairs(to *map[string]string, parameter string, pairs map[string]string, force bool, expand func(string) string) error {
	for _, key := range slices.Sorted(maps.Keys(pairs)) {
		if _, taken := (*to)[key]; taken && !force {
			return fmt.Errorf("parameter %s: the kustomization already has %q; set force-%[1]s to replace it", parameter, key)
		}
		value := expand(pairs[key])
		// "kustomize edit" drops one pair of quotes.
		if len(value) > 1 && value[0] == '"' && value[len(value)-1] == '"' {
			value = value[1 : len(value)-1]
		}
		if *to == nil {
			*to = make(map[string]string)
		}
		(*to)[key] = value
	}
	return nil
}

func addPatches(k *types.Kustomization, text string) error {
	var patches []types.Patch
	if err := yaml.UnmarshalStrict([]byte(text), &patches); err != nil {
		return fmt.Errorf("parameter patches: expected a YAML list like a kustomization's patches: %w", err)
	}
	k.Patches = append(k.Patches, patches...)
	return nil
}

func (b *build) addComponents(k *types.Kustomization, dir string) error {
	for _, pattern := range b.settings.Components {
		name := path.Join(dir, pattern)
		if _, err := fs.Stat(b.req.Repo(), name); err != nil && b.settings.IgnoreMissingComponents {
			// It may be in a part of the repository that was not sent.
			if b.app.sent != "" && !fs.ValidPath(name) {
				return fmt.Errorf("parameter components: %s: %w", pattern, b.app.errOutside())
			}
			continue
		}
		components := []string{pattern}
		if strings.ContainsAny(pattern, "*?[") && !mayBeRemote(pattern) {
			matches, err := fs.Glob(b.req.Repo(), name)
			if err != nil || len(matches) == 0 {
				return fmt.Errorf("parameter components: nothing matches %q", pattern)
			}
			components = nil
			for _, match := range matches {
				components = append(components, reference(dir, match))
			}
		}
		for _, component := range components {
			if !slices.Contains(k.Components, component) {
				k.Components = append(k.Components, component)
			}
		}
	}
	return nil
}
