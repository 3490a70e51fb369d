package cmp

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cmpkit/cmpkit/internal/argo"
	"github.com/cmpkit/cmpkit/internal/proc"
	"github.com/cmpkit/cmpkit/internal/sandbox"
	"github.com/cmpkit/cmpkit/internal/workdir"
	"github.com/cmpkit/cmpkit/internal/worker"
)

// workerVariables are our own settings that a worker reads as it goes.
var workerVariables = []string{argo.ExecTimeout, argo.ExecFatalTimeout, "GOGC", "GOMEMLIMIT", "GODEBUG"}

// workerKind keeps a confined worker to one plugin and tenant.
func (r *exchange) workerKind(j *job) worker.Kind {
	if j.Sandbox == nil {
		return worker.Kind{}
	}
	// A rule holds for a file, not a name. Once a token is rotated, it takes a new worker to read it.
	access := j.Sandbox.Confinement.Worker
	work, log := r.pipeline.work, r.pipeline.log
	return worker.Kind{
		Key: fmt.Sprintf("%q %s", j.scope(), sandbox.Identify(slices.Concat(access.Read, access.Write, []string{filepath.Dir(j.Scratch)}))),
		NewDir: func() (dir string, discard func()) {
			// Without one, a plugin that stays in memory still works.
			dir, _ = work.Reserve()
			return dir, func() {
				work.Discard(dir, func(err error) { log.Error("could not delete a worker's files", "error", err) })
			}
		},
	}
}

// inWorkerDir moves a job to where its worker may write.
func (j *job) inWorkerDir(dir string) *job {
	if dir != "" && j.Scratch != "" {
		j.Sandbox.WorkerDir, j.Scratch = dir, filepath.Join(dir, filepath.Base(j.Scratch))
	}
	return j
}

// A tenancy is a worker's sandbox, which it enters with its first job.
type tenancy struct {
	scope []string
	// caches are held for life: if one were trimmed, no rule would cover its successor.
	caches []*os.File
}

func (t *tenancy) enter(j *job) error {
	switch {
	case t.scope != nil && !slices.Equal(t.scope, j.scope()):
		return fmt.Errorf("the worker of %q was given a job of %q", t.scope, j.scope())
	case t.scope != nil || j.Sandbox == nil:
		return nil
	}
	confinement, dir := j.Sandbox.Confinement, j.Sandbox.WorkerDir
	access := confinement.Worker
	p := sandbox.Policy{
		Kernel: confinement.Kernel, Network: access.Network, Ports: access.Ports,
		Read: slices.Concat(confinement.System, access.Read), Write: slices.Clone(access.Write),
	}
	for _, open := range []func(workdir.Cache, []string) (*os.File, error){workdir.Cache.Open, workdir.Cache.OpenEntries} {
		// A plugin that needs the cache will hear why there is none.
		if cache, err := open(workdir.Cache(j.CacheDir), j.scope()); err == nil {
			t.caches, p.Write = append(t.caches, cache), append(p.Write, cache.Name())
		}
	}
	environ, _ := sandbox.Environ(os.Environ(), slices.Concat(access.Variables, workerVariables))
	if own := filepath.Join(dir, "home"); dir != "" && os.MkdirAll(own, 0o700) == nil {
		// A plugin that declares HOME has keys there, and so keeps the sidecar's.
		environ, p.Write = slices.Concat([]string{"HOME=" + own}, environ, []string{"TMPDIR=" + own}), append(p.Write, dir)
	}
	environ = append(environ, proc.InheritedMarker())
	os.Clearenv()
	for _, entry := range environ {
		name, value, _ := strings.Cut(entry, "=")
		_ = os.Setenv(name, value)
	}
	if err := p.Enter(); err != nil {
		return fmt.Errorf("the worker could not enter the sandbox: %w", err)
	}
	t.scope = j.scope()
	return nil
}

// explain adds to an error of the worker's own code.
func (t *tenancy) explain(j *job, err error) error {
	if j.Sandbox == nil || err == nil {
		return err
	}
	own := []string{j.Sandbox.WorkerDir}
	for _, cache := range t.caches {
		own = append(own, cache.Name())
	}
	explainer := j.explainer(j.Sandbox.Confinement.Worker, own...)
	explainer.Worker = true
	return explainer.Denial(err)
}
