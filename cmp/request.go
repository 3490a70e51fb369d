package cmp

import (
	"context"
	"io/fs"
	"reflect"
	"slices"

	"github.com/cmpkit/cmpkit/execx"
	"github.com/cmpkit/cmpkit/internal/engine"
	"github.com/cmpkit/cmpkit/internal/subfs"
	"github.com/cmpkit/cmpkit/params"
)

// App holds the facts of a build. Argo CD leaves some empty when it asks only
// for parameters.
type App struct {
	// Name is the Application's. For one outside Argo CD's own namespace it is
	// namespace_name.
	Name string
	// Namespace is the destination's.
	Namespace string
	// Project is sent by Argo CD 3.0 and later.
	Project string
	RepoURL string
	// Path is the Application's source path. To find the app among the request's
	// files use [Request.AppPath]: they may be only a part of the repository.
	Path string
	// TargetRevision is the branch, tag or commit that the Application asks for.
	TargetRevision string
	// Revision is the commit that it resolved to.
	Revision string
	// KubeVersion and KubeAPIVersions describe the destination cluster.
	KubeVersion     string
	KubeAPIVersions []string
}

// A Request is one app to render. All that it holds is untrusted: never splice
// it into a shell line, a path or source code. Its methods are safe for
// concurrent use, until the plugin's method returns.
//
// Only a [Server] makes one; in a test, run the plugin with package cmptest. A
// change to its fields reaches neither [Request.Environ] nor commands.
type Request struct {
	App App
	// Env holds the Application's plugin.env, without the ARGOCD_ENV_ prefix.
	Env map[string]string
	// Params are the Application's plugin.parameters. [params.Decode] types them.
	Params params.Values

	call *engine.Call
}

// Files returns the app's directory. Links that lead elsewhere in the repository
// work. Like [Request.Repo], it needs no disk.
func (r *Request) Files() fs.FS { return subfs.Of(r.Repo(), r.AppPath()) }

// Repo returns the whole repository. No path or link leads out of it. Once it
// has been written to disk, this and [Request.Files] show what is there.
func (r *Request) Repo() fs.FS { return r.call.Repo() }

// AppPath returns the app's directory within [Request.Repo], "." for its root.
func (r *Request) AppPath() string { return r.call.AppPath }

// Environ returns the request's variables under their full names, as NAME=value:
// the build facts, ARGOCD_ENV_* and PARAM_*. It has neither git credentials nor
// the sidecar's own variables.
func (r *Request) Environ() []string { return slices.Clone(r.call.Environ) }

// Dir returns the app's directory on disk, for tools that need real files. The
// first call writes a private copy of the whole repository, which is slow for a
// large one. The copy is deleted after the reply.
func (r *Request) Dir(ctx context.Context) (string, error) { return r.call.Dir(ctx) }

// RepoDir is [Request.Dir] for the repository's root.
func (r *Request) RepoDir(ctx context.Context) (string, error) { return r.call.RepoDir(ctx) }

// TempDir returns a new empty directory, which is deleted after the reply.
func (r *Request) TempDir() (string, error) { return r.call.TempDir() }

// CacheDir returns a directory that outlives the request. Requests share it,
// concurrently and across processes, if they have the same plugin, project and
// repository URL; where Argo CD sends no project, only if they are for the same
// app. Between requests it may be emptied: see [Server.MaxCache].
func (r *Request) CacheDir() (string, error) { return r.call.CacheDir() }

// Command returns a command that runs in [Request.Dir]. Its environment is the
// sidecar's, then [Request.Environ], the repository's root in CMPKIT_REPO_ROOT,
// and git credentials if the [Definition] asks for them.
func (r *Request) Command(ctx context.Context, name string, args ...string) (*execx.Cmd, error) {
	return r.call.Command(ctx, name, args...)
}

// CommandIn is [Request.Command] in another directory, such as one from
// [Request.TempDir]. It does not write the repository to disk, and sets
// CMPKIT_REPO_ROOT only if something else has.
func (r *Request) CommandIn(ctx context.Context, dir, name string, args ...string) (*execx.Cmd, error) {
	return r.call.CommandIn(ctx, dir, name, args...)
}

// SetState hands a value from Parameters or Init to the methods after it. A
// request holds one value of each type, so use a type of your own.
func SetState[T any](req *Request, value T) { req.call.State.Store(reflect.TypeFor[T](), &value) }

// State returns the value that [SetState] stored, and whether there is one.
func State[T any](req *Request) (value T, ok bool) {
	stored, ok := req.call.State.Load(reflect.TypeFor[T]())
	if ok {
		value = *stored.(*T)
	}
	return value, ok
}
