// Package helm renders a Helm chart to the objects that Argo CD's built-in Helm source
// gives, from the request's files, with no helm program. This is a whole plugin:
//
//	package main
//
//	import (
//		"github.com/cmpkit/cmpkit/cmp"
//		"github.com/cmpkit/cmpkit/stages/helm"
//	)
//
//	func main() { cmp.Main(cmp.Definition{Name: "helm", Plugin: helm.Plugin{}, Isolated: true}) }
//
// Put it at the head of a [cmp.Pipe] to change the objects afterwards.
//
// Its parameters are the fields of an Application's helm block: release-name,
// release-namespace, value-files, ignore-missing-value-files, values, set, set-string,
// set-file, kube-version, api-versions, skip-crds, skip-tests and skip-schema-validation.
package helm

import (
	stdcmp "cmp"
	"context"
	"strings"

	"github.com/cmpkit/cmpkit/cmp"
	"github.com/cmpkit/cmpkit/params"
	"github.com/cmpkit/cmpkit/stages/fetch"
	"github.com/cmpkit/cmpkit/stages/internal/chart"
	"github.com/cmpkit/cmpkit/stages/internal/repofile"
)

// Plugin renders the chart in the app's directory. The zero value is ready to use.
//
// It is chosen by name only, so that it takes no app away from the built-in source.
// Set [cmp.Definition.Isolated]: a template can loop or recurse without end.
type Plugin struct {
	cmp.Base
	// Fetcher downloads dependencies, and value files that are URLs. Nil takes its
	// settings from the sidecar's variables.
	Fetcher *fetch.Fetcher
}

var (
	_ cmp.Plugin          = Plugin{}
	_ cmp.ParameterLister = Plugin{}
)

// Generate returns the chart's objects, with its CRDs first and its hooks last.
func (p Plugin) Generate(ctx context.Context, req *cmp.Request) (cmp.Manifests, error) {
	s, err := params.Decode[settings](req.Params, req.Env)
	if err != nil {
		return nil, err
	}
	tree := repofile.Of(req)
	loaded, err := chart.Load(ctx, tree, req.AppPath())
	if err != nil {
		return nil, err
	}
	values, err := valueSources{req: req, tree: tree, fetcher: p.Fetcher}.merge(ctx, s)
	if err != nil {
		return nil, err
	}
	if err := loaded.BuildDependencies(ctx, req, p.Fetcher); err != nil {
		return nil, err
	}
	// An app outside Argo CD's own namespace is called namespace_name.
	name := req.App.Name[strings.Index(req.App.Name, "_")+1:]
	return loaded.Render(ctx, req, chart.Release{
		Name: stdcmp.Or(s.ReleaseName, name), Namespace: stdcmp.Or(s.Namespace, req.App.Namespace), Values: values,
		KubeVersion: s.KubeVersion, APIVersions: s.APIVersions,
		SkipCRDs: s.SkipCRDs, SkipTests: s.SkipTests, SkipSchemaValidation: s.SkipSchemaValidation,
	})
}

// Grants returns what fetching needs in the sandbox. Rendering needs nothing.
func (p Plugin) Grants() cmp.Grants { return p.Fetcher.Grants() }

// Reuse lets the server keep a result while the files that it came from are unchanged,
// unless it used an unpinned download, or a template's random or time functions.
func (p Plugin) Reuse() cmp.Reuse { return cmp.Reuse{Self: p, TracksRevision: true} }
