package kustomize

import (
	"path"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/resource"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/yaml"

	"github.com/cmpkit/cmpkit/cmp"
	"github.com/cmpkit/cmpkit/cmp/objects"
)

// managedBy names the release of the command that our library's version belongs to.
// The library would give this program's version, which need not be a valid label.
const managedBy = "kustomize-v5.8.1"

// mendMetadata corrects what buildMetadata records, which has the names of our mounts.
func (b *build) mendMetadata(built cmp.Manifests, options []string) (err error) {
	for i := 0; i < len(built) && len(options) > 0 && err == nil; i++ {
		metadata, _ := built[i]["metadata"].(cmp.Object)
		annotations, _ := metadata["annotations"].(cmp.Object)
		const originKey, transformationsKey = "config.kubernetes.io/origin", "alpha.config.kubernetes.io/transformations"
		var origin resource.Origin
		if text, has := annotations[originKey].(string); has && yaml.Unmarshal([]byte(text), &origin) == nil {
			b.mendOrigin(&origin)
			annotations[originKey], err = origin.String()
		}
		var steps resource.Transformations
		if text, has := annotations[transformationsKey].(string); has && err == nil && yaml.Unmarshal([]byte(text), &steps) == nil {
			for _, step := range steps {
				b.mendOrigin(step)
			}
			annotations[transformationsKey], err = steps.String()
		}
		if err == nil && slices.Contains(options, types.ManagedByLabelOption) {
			err = objects.SetLabel(built[i], konfig.ManagedbyLabelKey, managedBy)
		}
	}
	return err
}

func (b *build) mendOrigin(origin *resource.Origin) {
	if origin == nil {
		return
	}
	for _, name := range []*string{&origin.Path, &origin.ConfiguredIn} {
		if !mountedName.MatchString(*name) {
			continue
		}
		found, _, err := b.find(path.Join(b.app.abs(), *name))
		if err != nil {
			continue
		}
		if strings.HasPrefix(path.Base(found.name), filePrefix) {
			label := b.unmount(found.abs())
			if isHTTP(label) && found.url == "" {
				*name = label
				continue
			}
			found = found.parent().join(path.Base(label))
		}
		if origin.Repo, origin.Ref, *name = found.url, found.ref, found.name; found.url == "" {
			*name = relative(b.app.name, found.name)
		}
	}
}
