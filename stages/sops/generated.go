package sops

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"

	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/types"

	"github.com/cmpkit/cmpkit/cmp"
	"github.com/cmpkit/cmpkit/cmp/objects"
)

// Kustomize acts on these two only in the output of a generator that is a program.
const (
	needsHashAnnotation = "kustomize.config.k8s.io/needs-hash"
	behaviorAnnotation  = "kustomize.config.k8s.io/behavior"
	// hashSuffixAnnotation is what it makes of the first.
	hashSuffixAnnotation = konfig.ConfigAnnoDomain + "/needsHashSuffix"
)

// generated puts objects in a kustomization as if a generator had printed them.
type generated struct {
	*app
	dir string
	k   *types.Kustomization
	// files counts those added, and patches the patches among them.
	files, patches int
}

func (g *generated) replace(ctx context.Context, config cmp.Object) error {
	if !isKsops(config) {
		return g.add(&g.k.Generators, config)
	}
	all, err := g.generate(ctx, g.dir, config)
	for at := 0; err == nil && at < len(all); at++ {
		if err = g.include(all[at]); err != nil {
			err = fmt.Errorf("%s: %w", objects.Identify(all[at]), err)
		}
	}
	return err
}

// add lists a new file that holds one object.
func (g *generated) add(list *[]string, object cmp.Object) (err error) {
	g.files++
	name := fmt.Sprintf(".ksops-%d.yaml", g.files)
	*list = append(*list, name)
	g.opened[path.Join(g.dir, name)], err = cmp.Manifests{object}.YAML()
	return err
}

func (g *generated) include(object cmp.Object) (err error) {
	metadata, _ := object["metadata"].(cmp.Object)
	annotations, _ := metadata["annotations"].(cmp.Object)
	var needsHash bool
	if value, has := annotations[needsHashAnnotation]; has {
		if needsHash, err = strconv.ParseBool(fmt.Sprint(value)); err != nil {
			return errors.New(needsHashAnnotation + " is neither true nor false")
		}
	}
	behavior := annotations[behaviorAnnotation]
	delete(annotations, needsHashAnnotation)
	delete(annotations, behaviorAnnotation)
	if len(annotations) == 0 {
		delete(metadata, "annotations")
	}
	if behavior == "merge" || behavior == "replace" {
		return g.absorb(object, fmt.Sprint(behavior), needsHash)
	}
	if needsHash {
		annotations[hashSuffixAnnotation], metadata["annotations"] = "enabled", annotations
	}
	return g.add(&g.k.Resources, object)
}

// absorb has an empty built-in generator merge with or replace a base's object, as only
// a generator can. A patch, before the kustomization's own, then fills it in.
func (g *generated) absorb(object cmp.Object, behavior string, needsHash bool) error {
	id := objects.Identify(object)
	if id.Group != "" || id.Kind != "Secret" && id.Kind != "ConfigMap" {
		return errors.New(behaviorAnnotation + " is supported only for a Secret or a ConfigMap")
	}
	metadata := cmp.Object{"name": id.Name}
	if id.Namespace != "" {
		metadata["namespace"] = id.Namespace
	}
	err := g.add(&g.k.Generators, cmp.Object{
		"apiVersion": konfig.BuiltinPluginApiVersion, "kind": id.Kind + "Generator", "metadata": metadata,
		"behavior": behavior, "options": cmp.Object{"disableNameSuffixHash": !needsHash},
	})
	// A null takes away what the empty generator has added.
	patch := cmp.Object{"type": nil}
	if behavior == "replace" {
		patch["data"] = nil
	}
	maps.Copy(patch, object)
	var added []string
	err = errors.Join(err, g.add(&added, patch))
	//nolint:staticcheck // Patches of the deprecated sort are applied first.
	if len(g.k.PatchesStrategicMerge) > 0 {
		g.k.PatchesStrategicMerge = slices.Insert(g.k.PatchesStrategicMerge, g.patches, types.PatchStrategicMerge(added[0]))
	} else {
		g.k.Patches = slices.Insert(g.k.Patches, g.patches, types.Patch{Path: added[0]})
	}
	g.patches++
	return err
}
