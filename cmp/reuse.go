package cmp

import (
	"context"
	"reflect"
	"slices"
	"strings"

	"github.com/cmpkit/cmpkit/internal/argo"
	"github.com/cmpkit/cmpkit/internal/reads"
	"github.com/cmpkit/cmpkit/internal/reuse"
)

// Reuse declares that a plugin's or a stage's result depends only on what it reads
// from its request: not on the time, chance, or anything outside that can change.
// It does so with a method
//
//	func (p Plugin) Reuse() cmp.Reuse { return cmp.Reuse{Self: p} }
//
// The server then answers with an app's earlier result while its variables, parameters
// and build facts, and the files, listings, links and absent paths that it read, are
// all unchanged. A [Pipe] is reused only if each of its parts declares this.
//
// No render is kept that fails, writes the whole repository to disk, has secret files,
// or calls [Request.Mask] or [Request.NoReuse].
type Reuse struct {
	// Self is the method's receiver. A type that has the method by embedding another
	// is not Self's, and so declares nothing.
	Self any
	// TracksRevision promises that the commit is read only through
	// [Request.Revision]: not from App or the variables, and not by a command. Without
	// it, each new commit renders afresh.
	TracksRevision bool
}

// reuseOf returns what a plugin or a stage has declared for itself.
func reuseOf[P any](part P) (_ Reuse, declared bool) {
	declares, ok := any(part).(interface{ Reuse() Reuse })
	if !ok {
		return Reuse{}, false
	}
	typeOf := func(value any) reflect.Type {
		if t := reflect.TypeOf(value); t != nil && t.Kind() == reflect.Pointer {
			return t.Elem()
		}
		return reflect.TypeOf(value)
	}
	promise := declares.Reuse()
	return promise, typeOf(promise.Self) == typeOf(part)
}

func (p *pipe) Reuse() Reuse {
	all, declared := reuseOf(p.head)
	for _, part := range p.parts[1:] {
		promise, ok := reuseOf(part.stage)
		declared, all.TracksRevision = declared && ok, all.TracksRevision && promise.TracksRevision
	}
	if !declared {
		return Reuse{}
	}
	return Reuse{Self: p, TracksRevision: all.TracksRevision}
}

// Revision returns the commit that is being rendered, and records that the result
// depends on it: see [Reuse]. Call it only when the app uses the answer.
func (r *Request) Revision() string {
	r.call.recorder.UsedRevision()
	return argo.Get(r.environ, argo.Revision)
}

// NoReuse keeps this render's result from being given again, as one must not be that
// used an unpinned dependency or a secret store. The reason is for the debug log.
func (r *Request) NoReuse(reason string) { r.call.recorder.Obstruct(reason) }

// Refresh reports whether results that the plugin has kept should be made again. It is
// true if the server has been asked for this app at this revision before, which
// Argo CD does for a Hard Refresh, and always under [Server.NoReuse].
func (r *Request) Refresh() bool { return r.call.job.Refresh }

// runOrReuse is run, unless an earlier result still holds.
func (r *exchange) runOrReuse(ctx context.Context, plugin *plugin) (result, error) {
	if r.method != argo.Generate {
		return r.run(ctx, plugin)
	}
	p, revision, listener := r.pipeline, r.variable(argo.Revision), reads.ListenerOf(ctx)
	scope := scopeOf(plugin.ID(), r.header.Environ)
	r.refresh = p.server.asked.Add(reuse.NewKey(append(scope, r.identity())...)) || p.server.NoReuse
	promise, declared := reuseOf(plugin.Plugin)
	keeps := declared && p.results.Limit > 0
	if r.record = keeps || listener != nil; !r.record {
		return r.run(ctx, plugin)
	}

	key := r.resultKey(scope)
	if keeps && !r.refresh {
		manifests, found, obstacle := p.results.Get(key, revision, r.archive)
		if found {
			r.reused.Store(true)
			return result{Manifests: manifests}, nil
		}
		r.explainNoReuse("the earlier result does not hold", obstacle)
	} else if keeps {
		r.explainNoReuse("rendering afresh", "this is a second request at this revision")
	}
	p.results.Forget(key)
	done, err := r.run(ctx, plugin)
	if err != nil {
		return done, err
	}
	done.Log.Declared, done.Log.Revision = declared, done.Log.Revision || !promise.TracksRevision
	if listener != nil {
		listener(done.Log, r.archive)
	}
	if keeps && done.Log.Obstacle == "" {
		p.results.Put(key, revision, r.archive, done.Log, done.Manifests)
	} else if keeps {
		r.explainNoReuse("the result is not kept", done.Log.Obstacle)
	}
	return done, nil
}

func (r *exchange) explainNoReuse(what, why string) {
	if why != "" {
		r.log.Debug("no reuse: "+what, "reason", why)
	}
}

// resultKey leaves out the revision, and the PARAM_ variables, which only repeat the
// parameters in an order that changes.
func (r *exchange) resultKey(scope []string) reuse.Key {
	settings := slices.DeleteFunc(slices.Clone(r.header.Environ), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return name == argo.Revision || name == argo.RevisionShort || name == argo.RevisionShort8 || strings.HasPrefix(name, argo.ParamPrefix)
	})
	return reuse.NewKey(slices.Concat(scope, []string{r.header.AppPath}, settings)...)
}
