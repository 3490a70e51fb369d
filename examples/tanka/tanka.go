// Package tanka is an Argo CD plugin that renders Tanka environments as tk show
// does, with neither tk nor jb installed.
//
//	func main() { cmp.Main(tanka.Definition()) }
//
// The operator's settings are TANKA_ variables of the process; the README lists them.
package tanka

import (
	"context"
	"errors"
	"slices"

	"github.com/cmpkit/cmpkit/cmp"
	"github.com/cmpkit/cmpkit/examples/tanka/internal/bundle"
	"github.com/cmpkit/cmpkit/examples/tanka/internal/manifest"
	"github.com/cmpkit/cmpkit/examples/tanka/internal/native"
	"github.com/cmpkit/cmpkit/examples/tanka/internal/project"
	"github.com/cmpkit/cmpkit/examples/tanka/internal/render"
	"github.com/cmpkit/cmpkit/examples/tanka/internal/tree"
	"github.com/cmpkit/cmpkit/params"
)

// Definition returns the plugin tanka-v1.0. It is isolated, because Jsonnet
// cannot be interrupted, and asks for git credentials, to fetch private
// dependencies.
func Definition() cmp.Definition {
	return cmp.Definition{
		Name: "tanka", Version: "v1.0", Plugin: plugin{},
		Isolated: true, GitCredentials: true,
		// No parameter has a default, so a render need not search the project to announce them.
		RawParameters: true,
	}
}

type plugin struct{}

// prepared is what Init hands to Generate.
type prepared struct {
	job   render.Job
	tools *native.Tools
}

// Init chooses the environment and installs its dependencies.
func (plugin) Init(ctx context.Context, req *cmp.Request) error {
	operator, err := readSettings()
	if err != nil {
		return err
	}
	job, err := newJob(req)
	if err != nil {
		return err
	}
	fetcher := &bundle.Fetcher{Request: req, Protocols: operator.gitProtocols, CacheBytes: operator.cacheBytes}
	if req.App.Project == "" {
		// Argo CD 2 doesn't send the project, and credentials can belong to one.
		fetcher.Audience = req.App.Name
	}
	// Below a tkrc.yaml, an environment can have a jsonnetfile.json of its own.
	for _, dir := range slices.Compact([]string{job.Location.Root, job.Location.Base}) {
		if err := bundle.Install(ctx, job.Files, dir, fetcher); err != nil {
			return err
		}
	}
	cmp.SetState(req, prepared{job, &native.Tools{
		Files: job.Files, Helm: operator.helm, Kustomize: operator.kustomize, TempDir: req.TempDir,
	}})
	return nil
}

func newJob(req *cmp.Request) (render.Job, error) {
	given, err := params.Decode[parameters](req.Params, req.Env)
	if err != nil {
		return render.Job{}, err
	}
	job := render.Job{
		Files:  tree.New(req.Repo()),
		TLAStr: given.TLAStr, TLACode: given.TLACode, ExtStr: given.ExtStr, ExtCode: given.ExtCode,
	}
	if job.Targets, err = manifest.ParseTargets(given.Targets); err != nil {
		return render.Job{}, err
	}
	job.Location, job.Name, err = project.Choose(job.Files, project.Choice{
		AppDir: req.AppPath(), Path: given.Environment, Variable: req.Env["TANKA_ENV"], Name: given.Name,
	})
	return job, err
}

// Generate evaluates the environment.
func (plugin) Generate(ctx context.Context, req *cmp.Request) (cmp.Manifests, error) {
	state, ok := cmp.State[prepared](req)
	if !ok {
		return nil, errors.New("a plugin that wraps tanka must call its Init before its Generate")
	}
	state.job.Natives = native.Functions(ctx, state.tools)
	objects, err := render.Show(ctx, state.job)
	if err != nil {
		return nil, err
	}
	manifests := make(cmp.Manifests, len(objects))
	for i, object := range objects {
		manifests[i] = object
	}
	return manifests, nil
}
