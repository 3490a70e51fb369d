package kustomize

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"

	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/types"

	"github.com/cmpkit/cmpkit/cmp"
	"github.com/cmpkit/cmpkit/params"
	"github.com/cmpkit/cmpkit/stages/fetch"
	"github.com/cmpkit/cmpkit/stages/internal/buildenv"
	"github.com/cmpkit/cmpkit/stages/internal/repofile"
)

// inputName is what shell plugins call Helm's output.
const inputName = "all.yaml"

// A build is one request's use of Kustomize.
type build struct {
	mounts
	req      *cmp.Request
	fetcher  *fetch.Fetcher
	settings settings

	// app is the app's directory, and input the file that holds a pipe's objects.
	app, input place
	prepared   map[place][]*scope
	clones     map[fetch.Repository]place
	downloads  int
	withheld   withheld
	// ownSchema means that a kustomization has an openapi field, and merges that one may have a merge patch.
	ownSchema, merges bool
}

func newBuild(req *cmp.Request, fetcher *fetch.Fetcher) (*build, error) {
	s, err := params.Decode[settings](req.Params, req.Env)
	if err != nil {
		return nil, err
	}
	b := &build{
		mounts: mounts{added: make(map[string][]byte)}, req: req, fetcher: fetcher, settings: s,
		prepared: make(map[place][]*scope), clones: make(map[fetch.Repository]place),
		withheld: withheld{files: make(map[string]cmp.Manifests), schemas: make(map[string]any)},
	}
	repo := repofile.Of(req)
	if b.app, _, err = b.mount(tree{files: repo.FS, sent: repo.Root}).resolve(req.AppPath()); err != nil {
		return nil, fmt.Errorf("%s: %w", repo.Show(req.AppPath()), err)
	}
	return b, nil
}

func (b *build) expand(text string) string { return buildenv.Expand(b.req, text) }

func (b *build) postRender(ctx context.Context, in cmp.Manifests) (cmp.Manifests, error) {
	k, name, err := readKustomization(b.app)
	if errors.Is(err, errNoKustomization) {
		if len(in) == 0 || !b.settings.edits() {
			return in, nil
		}
		k, name, err = &types.Kustomization{Resources: []string{inputName}}, konfig.DefaultKustomizationFileName(), nil
	}
	if err != nil {
		return nil, err
	}
	listed := slices.ContainsFunc(k.Resources, func(ref string) bool { return path.Clean(ref) == inputName })
	switch {
	case len(in) == 0:
		// A chart may render nothing. But where there is no chart, all.yaml is an ordinary file.
		if _, _, err := b.app.resolve(inputName); listed && err != nil && b.hasChart() {
			b.input = b.put(b.app.join(inputName), nil)
		}
	case listed:
		b.input = b.put(b.app.join(inputName), in)
	default:
		b.input = b.put(b.add(b.app, inputName, nil), in)
		k.Resources = append(k.Resources, path.Base(b.input.name))
	}
	return b.build(ctx, k, name)
}

func (b *build) hasChart() bool {
	_, _, err := b.app.resolve("Chart.yaml")
	return err == nil
}

// build runs the app's kustomization, which is in the file of that name.
func (b *build) build(ctx context.Context, k *types.Kustomization, name string) (cmp.Manifests, error) {
	if err := b.edit(k, b.app.name); err != nil {
		return nil, err
	}
	if err := (&scope{build: b, dir: b.app}).prepare(ctx, k, name); err != nil {
		return nil, err
	}
	built, err := b.run(ctx, b.app)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", b.app.join(name), err)
	}
	objects, err := decode(built)
	if err != nil {
		return nil, err
	}
	return b.withheld.restore(objects), b.mendMetadata(objects, k.BuildMetadata)
}
