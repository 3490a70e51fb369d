package script

import (
	"context"
	"errors"
	"fmt"

	"github.com/cmpkit/cmpkit/cmp/script/internal/glob"
	"github.com/cmpkit/cmpkit/discovery"
	"github.com/cmpkit/cmpkit/execx"
)

func (p *plugin) Discover() discovery.Matcher {
	switch rules := p.spec.Discover; {
	case rules.FileName != "":
		return patternMatcher("fileName", rules.FileName, glob.FileName)
	case rules.Find.Glob != "":
		return patternMatcher("find.glob", rules.Find.Glob, glob.FindGlob)
	case rules.Find.Argv() != nil:
		return discovery.Func(p.matchByCommand)
	default:
		return nil
	}
}

func patternMatcher(field, text string, compile func(string) (glob.Pattern, error)) discovery.Matcher {
	pattern, malformed := compile(text)
	return discovery.Func(func(ctx context.Context, app discovery.Input) (discovery.Result, error) {
		// It can match no app, so the answer is certain. Leaving it undecided would
		// fail every app that uses no plugin.
		if malformed != nil {
			return discovery.Result{Reason: fmt.Sprintf("%s %q is malformed: %v", field, text, malformed)}, nil
		}
		found, err := pattern.Find(ctx, app.Repo, app.AppPath)
		if found == "" {
			return discovery.Result{Reason: fmt.Sprintf("nothing matches %s %q", field, text)}, err
		}
		return discovery.Result{Matched: true, Reason: "found " + found}, nil
	})
}

func (p *plugin) matchByCommand(ctx context.Context, app discovery.Input) (discovery.Result, error) {
	result, err := p.run(ctx, "match", app.Command, p.spec.Discover.Find.Command)
	// An exit status is an answer, as grep's is. A command that could not start, or
	// was killed, gave none.
	if failure, ok := errors.AsType[*execx.Error](err); ok && failure.ExitCode > 0 {
		if failure.Stderr != "" {
			logger(ctx).Info("find.command failed, which counts as no match", "error", err.Error())
		}
		return discovery.Result{Reason: "find.command failed: " + err.Error()}, nil
	}
	if len(result.Stdout) == 0 || err != nil {
		return discovery.Result{Reason: "find.command printed nothing"}, err
	}
	return discovery.Result{Matched: true, Reason: "find.command printed something"}, nil
}
