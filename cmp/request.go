package cmp

import (
	"slices"

	"github.com/cmpkit/cmpkit/params"
)

// A Request is one app to render. All that it holds is untrusted: never splice
// it into a shell line, a path or source code. Its methods are safe for
// concurrent use, until the plugin's method returns.
//
// Only a [Server] makes one; in a test, run the plugin with package cmptest. A
// change to its fields reaches neither [Request.Environ], commands nor the parts
// of a [Pipe]: use [Request.Derive].
type Request struct {
	App App
	// Env holds the Application's plugin.env, without the ARGOCD_ENV_ prefix.
	Env map[string]string
	// Params are the Application's plugin.parameters. [params.Decode] types them.
	Params params.Values

	call    *call
	view    *view
	appPath string
	// environ has the announced defaults, and sent has not. Neither has credentials.
	environ, sent []string
	state         *state
	// part tells the parts of a pipe apart. It is empty for the plugin itself.
	// within is its place among pipes that wrap pipes.
	part, within   string
	gitCredentials bool
	// access is what this part's commands are granted.
	access Access
}

func (c *call) newRequest() *Request {
	return Request{
		call: c, view: &view{call: c, files: c.files}, appPath: c.job.AppPath, environ: c.job.Environ, sent: c.job.Environ,
		state: new(state), gitCredentials: c.plugin.GitCredentials,
	}.refreshed()
}

// refreshed returns a copy whose fields agree with its variables.
func (r Request) refreshed() *Request {
	r.App = appOf(r.environ)
	// Whether malformed parameters are an error is for job.run to say.
	r.Params, r.Env, _ = params.FromEnviron(r.environ)
	return &r
}

// AppPath returns the app's directory within [Request.Repo], "." for its root.
func (r *Request) AppPath() string { return r.appPath }

// Environ returns the request's variables under their full names, as NAME=value:
// the build facts, ARGOCD_ENV_* and PARAM_*. It has neither git credentials nor
// the sidecar's own variables.
func (r *Request) Environ() []string { return slices.Clone(r.environ) }

// Mask keeps secrets that the plugin has learnt out of this request's errors, logs
// and traces, from now on. Call it before anything that could show them, and before
// making a command that could. The manifests are not masked.
//
// With no values it announces that the plugin is about to fetch secrets. A sandboxed
// worker then stays for minutes and not seconds, so that a login serves many renders.
func (r *Request) Mask(values ...string) {
	r.NoReuse("it has learnt a secret")
	r.call.mask(values)
}
