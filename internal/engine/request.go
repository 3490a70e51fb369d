package engine

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/go-logr/logr"

	"github.com/cmpkit/cmpkit/internal/askpass"
	"github.com/cmpkit/cmpkit/internal/redact"
	"github.com/cmpkit/cmpkit/params"
	"github.com/cmpkit/cmpkit/stream"
)

var errNoAppDir = errors.New("is not a directory in the upload; check the Application's path and the repo server's --plugin-tar-exclude")

// A request is one call on its way through the pipeline.
type request struct {
	engine   *Engine
	method   Method
	trace    *trace
	observed func(Report)

	header      stream.Header
	credentials askpass.Credentials
	archive     *stream.Archive

	// secrets are masked in errors and logs; values, in logs only.
	secrets, values redact.Set
	// plainLog masks nothing. It is for text that we chose.
	plainLog, log *slog.Logger
}

func (e *Engine) newRequest(ctx context.Context, method Method, plugin *Plugin) (context.Context, *request) {
	r := &request{engine: e, method: method, trace: newTrace(plugin), observed: func(Report) {}}
	r.setLog(e.config.Log)
	if e.config.Observe != nil {
		ctx, r.observed = e.config.Observe(ctx, method)
	}
	return ctx, r
}

func (r *request) setLog(log *slog.Logger) {
	r.plainLog, r.log = log, slog.New(redact.Handler(log.Handler(), &r.secrets, &r.values))
}

// process receives the upload, then runs work on it. It answers by the deadline
// even if work does not, and the archive stays readable until work returns.
func process[T any](ctx context.Context, r *request, upload Upload, work func(context.Context) (T, error)) (T, error) {
	ctx, budget := withBudget(ctx, r.engine.config.Timeout)
	defer budget.cancel()
	r.trace.stopAt(ctx)
	var none T
	if err := r.receive(ctx, upload); err != nil {
		if errors.Is(err, ctx.Err()) {
			return none, budget.explain(ctx, r.trace.snapshot(), nil)
		}
		return none, &refusal{err}
	}

	type reply struct {
		value T
		err   error
	}
	answered := make(chan reply, 1)
	r.engine.calls.Go(func() {
		// This stands if work ends its goroutine, as t.FailNow does.
		a := reply{err: errGoexit}
		defer func() { answered <- a }()
		defer r.archive.Close()
		a.value, a.err = work(ctx)
	})
	select {
	case a := <-answered:
		if a.err == nil || ctx.Err() == nil {
			return a.value, a.err
		}
		return none, budget.explain(ctx, r.trace.snapshot(), a.err)
	case <-ctx.Done():
	}
	// A plugin that honours its context can still say what it was waiting for.
	var lastWords error
	select {
	case a := <-answered:
		lastWords = a.err
	case <-time.After(budget.grace):
	}
	return none, budget.explain(ctx, r.trace.snapshot(), lastWords)
}

func (r *request) receive(ctx context.Context, upload Upload) (err error) {
	if r.header, err = upload.Header(); err != nil {
		return err
	}
	r.header.Environ, r.credentials = askpass.Separate(r.header.Environ)
	r.learnSecrets()
	r.setLog(r.plainLog.With("app", r.variable("ARGOCD_APP_NAME"), "revision", r.variable("ARGOCD_APP_REVISION")))

	appPath := r.header.AppPath
	r.header.AppPath = path.Clean(appPath)
	if !fs.ValidPath(r.header.AppPath) {
		_, _ = io.Copy(io.Discard, upload)
		return fmt.Errorf("the app path %q %w", appPath, stream.ErrEscapes)
	}
	if r.archive, err = r.engine.store.Receive(ctx, r.header, upload); err != nil {
		if errors.Is(err, stream.ErrTooLarge) {
			err = fmt.Errorf("%w; raise that limit on the sidecar, or send less with the repo server's --plugin-tar-exclude", err)
		}
		return err
	}
	if info, err := r.archive.Stat(r.header.AppPath); err != nil || !info.IsDir() {
		_ = r.archive.Close()
		return fmt.Errorf("the app path %q %w", appPath, errNoAppDir)
	}
	return nil
}

func (r *request) learnSecrets() {
	r.secrets.Add(r.engine.sidecarSecrets()...)
	r.secrets.Add(r.credentials.Secrets()...)
	r.secrets.Add(redact.URLPasswords(r.variable("ARGOCD_APP_SOURCE_REPO_URL"))...)
	for _, entry := range r.header.Environ {
		if name, value, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "ARGOCD_ENV_") || strings.HasPrefix(name, "PARAM_") {
			r.values.Add(value)
		}
	}
	// PARAM_ names can collide, and so hide a value.
	values, _, _ := params.FromEnviron(r.header.Environ)
	for _, value := range values {
		r.values.Add(slices.AppendSeq(slices.Clone(value.Array), maps.Values(value.Map))...)
		if value.String != nil {
			r.values.Add(*value.String)
		}
	}
}

func (r *request) variable(name string) string {
	value, _ := lookUp(r.header.Environ, name)
	return value
}

func lookUp(environ []string, name string) (string, bool) {
	for _, entry := range slices.Backward(environ) {
		if rest, found := strings.CutPrefix(entry, name); found && strings.HasPrefix(rest, "=") {
			return rest[1:], true
		}
	}
	return "", false
}

// identity is what a match and the call after it have in common. The archive is
// not: the second may be narrower. It is empty if the header never came.
func (r *request) identity() string {
	if r.header.AppPath == "" {
		return ""
	}
	return fmt.Sprintf("%q", []string{
		r.variable("ARGOCD_APP_NAME"), r.variable("ARGOCD_APP_SOURCE_REPO_URL"),
		r.variable("ARGOCD_APP_SOURCE_PATH"), r.variable("ARGOCD_APP_REVISION"),
	})
}

func (r *request) pluginContext(ctx context.Context, plugin *Plugin) context.Context {
	handler := redact.Handler(r.plainLog.With("plugin", plugin.ID).Handler(), &r.secrets, &r.values)
	return logr.NewContext(ctx, logr.FromSlogHandler(handler))
}

// queue waits for a place behind a gate.
func (r *request) queue(ctx context.Context, g *gate) (leave func(), err error) {
	r.trace.enter(PhaseQueue)
	return g.enter(ctx, r.variable("ARGOCD_APP_NAME"))
}

// run runs the request's method, here or in a worker.
func (r *request) run(ctx context.Context, plugin *Plugin) (result, error) {
	isolated := plugin.Isolated && canIsolate
	g := r.engine.rendering
	if isolated {
		g = r.engine.workers.gate
	}
	leave, err := r.queue(ctx, g)
	if err != nil {
		return result{}, err
	}
	if !isolated {
		leave = leaveOnAbandon(ctx, leave)
	}
	defer leave()
	job := r.newJob(plugin)
	defer r.discard(job)
	ctx = r.pluginContext(ctx, plugin)
	if isolated {
		return r.engine.workers.run(ctx, job, plugin, r.archive, r)
	}
	return job.run(ctx, plugin, r.archive, r, r.engine.daemons)
}

func (r *request) newJob(plugin *Plugin) *job {
	config := r.engine.config
	j := &job{
		Method: r.method, Plugin: plugin.ID, AppPath: r.header.AppPath, Environ: r.header.Environ,
		Secrets: r.secrets.Values(), CacheDir: config.CacheDir, MaxReply: config.MaxReply,
		GitHosts: config.GitHosts, HasAskpass: config.HasRoles,
	}
	if plugin.GitCredentials {
		j.Credentials = r.credentials
	}
	var err error
	if j.Scratch, err = r.engine.work.Reserve(); err != nil {
		j.NoScratch = err.Error()
	}
	return j
}

func (r *request) discard(j *job) {
	r.engine.work.Discard(j.Scratch, func(err error) { r.log.Error("could not delete a request's files", "error", err) })
}

func (r *request) enterPhase(name string) { r.trace.enter(name) }

func (r *request) foundSecrets(values []string) { r.secrets.Add(values...) }
