package engine

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/cmpkit/cmpkit/discovery"
)

// A Route says which plugin a call is for. The zero value leaves it to discovery.
type Route struct {
	// Plugin is the one that the Application names.
	Plugin *Plugin
	// Decision is that of a match that came just before. It holds only for the
	// same app.
	Decision *Decision
}

// A Decision is the answer of a match: a winner, none, or undecided.
type Decision struct {
	Winner *Plugin
	Err    error
	app    string
}

// A Verdict is one plugin's answer about an app.
type Verdict struct {
	// Plugin is the name that Applications use.
	Plugin string
	discovery.Result
	// Err means undecided.
	Err error
}

// Match runs the candidates' matchers in order, up to the first that matches or
// cannot decide.
func (e *Engine) Match(ctx context.Context, upload Upload, candidates []*Plugin) *Decision {
	ctx, r := e.newRequest(ctx, MethodMatch, nil)
	winner, err := process(ctx, r, upload, func(ctx context.Context) (*Plugin, error) { return r.discover(ctx, candidates) })
	// The repo server has checked that the directory exists, so its operator has
	// excluded it from uploads.
	if errors.Is(err, ErrNoPlugin) || errors.Is(err, errNoAppDir) {
		r.log.Debug("no match", "reason", err.Error())
		r.trace.setPlugin(nil)
		return &Decision{Err: r.finish(OutcomeUnmatched, nil), app: r.identity()}
	}
	return &Decision{Winner: winner, Err: r.finish(OutcomeMatched, err), app: r.identity()}
}

// Explain asks every plugin, for a person who wants to know why.
func (e *Engine) Explain(ctx context.Context, upload Upload) ([]Verdict, error) {
	ctx, r := e.newRequest(ctx, MethodMatch, nil)
	verdicts, err := process(ctx, r, upload, func(ctx context.Context) ([]Verdict, error) {
		var verdicts []Verdict
		for _, plugin := range e.config.Plugins {
			verdict := Verdict{Plugin: plugin.ID, Result: discovery.Result{Reason: "it has no discovery rule, so an Application must name it"}}
			if plugin.Matcher != nil {
				verdict.Result, verdict.Err = r.match(ctx, plugin)
				verdict.Reason, verdict.Err = r.secrets.Text(verdict.Reason), r.secrets.Error(verdict.Err)
			}
			verdicts = append(verdicts, verdict)
		}
		return verdicts, ctx.Err()
	})
	return verdicts, r.finish(OutcomeOK, err)
}

func (r *request) choose(ctx context.Context, route Route) (*Plugin, error) {
	if decision := route.Decision; decision != nil {
		// A failed upload may not have said which app it was for.
		sameApp := decision.app == r.identity()
		if decision.Err != nil && (sameApp || decision.app == "") {
			return nil, &undecidedError{decision.Err}
		}
		if decision.Winner != nil && sameApp && (route.Plugin == nil || route.Plugin == decision.Winner) {
			r.trace.setPlugin(decision.Winner)
			return decision.Winner, nil
		}
	}
	plugin := route.Plugin
	if plugin == nil {
		return r.discover(ctx, r.engine.config.Plugins)
	}
	if plugin.Matcher == nil || r.isNarrowed() {
		return plugin, nil
	}
	verdict, err := r.match(ctx, plugin)
	if err == nil && !verdict.Matched {
		err = &refusal{fmt.Errorf("%s: the Application names this plugin, but its discovery rule does not match %s: %s", plugin.Name, r.header.AppPath, verdict.Reason)}
	}
	return plugin, err
}

// isNarrowed reports whether the archive is a part of the repository, in which a
// matcher might miss what it needs.
func (r *request) isNarrowed() bool {
	sourcePath, sent := lookUp(r.header.Environ, "ARGOCD_APP_SOURCE_PATH")
	return sent && path.Join(".", sourcePath) != r.header.AppPath
}

func (r *request) discover(ctx context.Context, candidates []*Plugin) (*Plugin, error) {
	var reasons strings.Builder
	for _, plugin := range candidates {
		if plugin.Matcher == nil {
			fmt.Fprintf(&reasons, "; %s: it must be named", plugin.ID)
			continue
		}
		verdict, err := r.match(ctx, plugin)
		if err != nil {
			return nil, err
		}
		if verdict.Matched {
			return plugin, nil
		}
		fmt.Fprintf(&reasons, "; %s: %s", plugin.ID, verdict.Reason)
	}
	r.trace.setPlugin(nil)
	return nil, &refusal{fmt.Errorf("%w (%s)", ErrNoPlugin, strings.TrimPrefix(reasons.String(), "; "))}
}

// match runs a matcher in this process, without credentials, and with a
// directory of its own: what it writes must not reach Generate.
func (r *request) match(ctx context.Context, plugin *Plugin) (verdict discovery.Result, err error) {
	r.trace.setPlugin(plugin)
	leave, err := r.queue(ctx, r.engine.matching)
	if err != nil {
		return verdict, err
	}
	defer leaveOnAbandon(ctx, leave)()
	job := r.newJob(plugin)
	job.Credentials = nil
	call := newCall(job, plugin, r.archive, r, r.engine.daemons)
	defer r.discard(job)
	defer call.close()
	err = call.phase(r.pluginContext(ctx, plugin), PhaseMatch, func(ctx context.Context) (err error) {
		verdict, err = plugin.Matcher.Match(ctx, discovery.Input{
			Repo: call.Repo(), AppPath: call.AppPath, Environ: slices.Clone(call.Environ), Dir: call.Dir, Command: call.Command,
		})
		return err
	})
	if err == nil && ctx.Err() != nil {
		// A matcher that was cut short may take that for a "no".
		err = ctx.Err()
	}
	return verdict, err
}
