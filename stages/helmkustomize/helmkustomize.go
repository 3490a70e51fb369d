// Package helmkustomize defines the plugin helm-kustomize v1.0, to serve as it is or
// to build on:
//
//	plugin := cmp.Pipe(helmkustomize.Definition(), cmp.StageFunc(addOwner))
//	plugin.Name = "platform"
//	cmp.Main(plugin)
//
// It renders a chart, a kustomization, plain manifests, or a chart and then the
// kustomization beside it, and then substitutes variables if the Application asks.
package helmkustomize

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"sigs.k8s.io/kustomize/api/konfig"

	"github.com/cmpkit/cmpkit/cmp"
	"github.com/cmpkit/cmpkit/params"
	"github.com/cmpkit/cmpkit/stages/directory"
	"github.com/cmpkit/cmpkit/stages/helm"
	"github.com/cmpkit/cmpkit/stages/kustomize"
	"github.com/cmpkit/cmpkit/stages/variables"
)

// Definition returns the plugin, which is chosen by name only, isolated, and sandboxed
// where the kernel allows. It is a [cmp.Pipe], so more stages can follow, and
// [cmp.Wrap] reaches all its parts. Fetching takes its settings from the sidecar's variables.
func Definition() cmp.Definition {
	return cmp.Pipe(
		cmp.Definition{Name: "helm-kustomize", Version: "v1.0", Plugin: source{}, Isolated: true, Sandbox: cmp.SandboxBestEffort},
		kustomize.Stage{}, variables.Stage{},
	)
}

// source gives the objects that come before the kustomization.
type source struct {
	cmp.Base
	chart helm.Plugin
	plain directory.Plugin
}

func (s source) Grants() cmp.Grants { return s.chart.Grants() }

func (s source) Reuse() cmp.Reuse {
	return cmp.Reuse{Self: s, TracksRevision: s.chart.Reuse().TracksRevision && s.plain.Reuse().TracksRevision}
}

func (s source) Parameters(ctx context.Context, req *cmp.Request) ([]params.Announcement, error) {
	ofChart, chartErr := s.chart.Parameters(ctx, req)
	ofPlain, plainErr := s.plain.Parameters(ctx, req)
	return slices.Concat(ofChart, ofPlain), errors.Join(chartErr, plainErr)
}

func (s source) Generate(ctx context.Context, req *cmp.Request) (cmp.Manifests, error) {
	has := func(name string) bool {
		info, err := fs.Stat(req.Files(), name)
		return err == nil && !info.IsDir()
	}
	const noChart, notPlain = "a chart, and the app has no Chart.yaml", "plain manifests, and the app has a chart or a kustomization"
	switch {
	case has("Chart.yaml"):
		if err := refuseParameters(ctx, req, s.plain, notPlain); err != nil {
			return nil, err
		}
		return s.chart.Generate(ctx, req)
	case slices.ContainsFunc(konfig.RecognizedKustomizationFileNames(), has):
		return nil, errors.Join(refuseParameters(ctx, req, s.chart, noChart), refuseParameters(ctx, req, s.plain, notPlain))
	default:
		if err := refuseParameters(ctx, req, s.chart, noChart); err != nil {
			return nil, err
		}
		return s.plain.Generate(ctx, req)
	}
}

// refuseParameters fails if a part that will not run has been given a setting, which
// would otherwise be lost. Argo CD's form sends cleared fields too.
func refuseParameters(ctx context.Context, req *cmp.Request, unused cmp.Plugin, purpose string) error {
	if len(req.Params) == 0 {
		return nil
	}
	announcements, err := unused.Parameters(ctx, req)
	for _, a := range announcements {
		value, _ := req.Params.Get(a.Name)
		if len(value.Array)+len(value.Map) > 0 || value.String != nil && *value.String != "" && *value.String != "false" {
			return fmt.Errorf("parameter %s is for %s", a.Name, purpose)
		}
	}
	return err
}
