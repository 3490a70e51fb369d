// Package kustomize builds a kustomization to the objects that Argo CD's built-in
// Kustomize source gives, from the request's files, with no kustomize program. This
// is a whole plugin, which renders a chart and then the kustomization beside it:
//
//	package main
//
//	import (
//		"github.com/cmpkit/cmpkit/cmp"
//		"github.com/cmpkit/cmpkit/stages/helm"
//		"github.com/cmpkit/cmpkit/stages/kustomize"
//	)
//
//	func main() {
//		cmp.Main(cmp.Pipe(cmp.Definition{Name: "platform", Plugin: helm.Plugin{}}, kustomize.Stage{}))
//	}
//
// The parameters are the fields of an Application's kustomize block: name-prefix,
// name-suffix, kustomize-namespace, images, replicas, common-labels,
// force-common-labels, label-without-selector, label-include-templates,
// common-annotations, force-common-annotations, common-annotations-envsubst, patches,
// components, ignore-missing-components, kustomize-kube-version and
// kustomize-api-versions. One more, load-restrictor, is Kustomize's flag.
//
// A kustomization reads only the repository, and what a [fetch.Fetcher] downloads for
// it: remote bases, URLs and helmCharts. External plugins are refused. Builds in one
// process take turns, since Kustomize's OpenAPI schema is global; do not use that
// library elsewhere in the program while they run.
package kustomize

import (
	"context"

	"github.com/cmpkit/cmpkit/cmp"
	"github.com/cmpkit/cmpkit/params"
	"github.com/cmpkit/cmpkit/stages/fetch"
)

// Plugin builds the kustomization in the app's directory. The zero value is ready to use.
//
// It is chosen by name only, so that it takes no app away from the built-in source.
// Set [cmp.Definition.Isolated], since YAML aliases can use up any memory, and
// GitCredentials if remote bases are to get those of the app's repository.
type Plugin struct {
	cmp.Base
	// Fetcher downloads remote bases, URLs and charts. Nil takes its settings from the
	// sidecar's variables.
	Fetcher *fetch.Fetcher
}

var _ cmp.Plugin = Plugin{}

// Parameters announces the fields of an Application's kustomize block.
func (Plugin) Parameters(context.Context, *cmp.Request) ([]params.Announcement, error) {
	return params.Announce[settings]()
}

// Grants returns what fetching needs in the sandbox. Building needs nothing.
func (p Plugin) Grants() cmp.Grants { return p.Fetcher.GitGrants() }

// Reuse lets the server keep a result while the files that it came from are unchanged,
// unless it needed a download that is not pinned.
func (p Plugin) Reuse() cmp.Reuse { return cmp.Reuse{Self: p, TracksRevision: true} }

// Generate returns the kustomization's objects.
func (p Plugin) Generate(ctx context.Context, req *cmp.Request) (cmp.Manifests, error) {
	b, err := newBuild(req, p.Fetcher)
	if err != nil {
		return nil, err
	}
	k, name, err := readKustomization(b.app)
	if err != nil {
		return nil, err
	}
	return b.build(ctx, k, name)
}

// Stage puts the objects of a [cmp.Pipe] through the kustomization in the app's
// directory. They are its all.yaml if it lists that, and are added to its resources
// otherwise. The zero value is ready to use.
//
// An app with no kustomization has only the parameters applied.
type Stage struct {
	// Fetcher is as in [Plugin].
	Fetcher *fetch.Fetcher
}

var _ cmp.Stage = Stage{}

// Describe isolates the pipe, and gives remote bases the app's git credentials, as
// Argo CD does.
func (Stage) Describe() cmp.StageInfo {
	return cmp.StageInfo{Name: "kustomize", Isolated: true, GitCredentials: true}
}

// Parameters announces the fields of an Application's kustomize block.
func (Stage) Parameters(context.Context, *cmp.Request) ([]params.Announcement, error) {
	return params.Announce[settings]()
}

// Grants returns what fetching needs in the sandbox. Building needs nothing.
func (s Stage) Grants() cmp.Grants { return s.Fetcher.GitGrants() }

// Reuse is as [Plugin.Reuse].
func (s Stage) Reuse() cmp.Reuse { return cmp.Reuse{Self: s, TracksRevision: true} }

// Process returns the kustomization's objects.
func (s Stage) Process(ctx context.Context, req *cmp.Request, in cmp.Manifests) (cmp.Manifests, error) {
	b, err := newBuild(req, s.Fetcher)
	if err != nil {
		return nil, err
	}
	return b.postRender(ctx, in)
}
