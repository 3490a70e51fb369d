package cmp

import (
	"context"
	"fmt"

	"github.com/cmpkit/cmpkit/internal/argo"
	"github.com/cmpkit/cmpkit/internal/cli"
	"github.com/cmpkit/cmpkit/internal/cli/standin"
	"github.com/cmpkit/cmpkit/params"
)

// backend runs this binary's plugins for its local commands.
type backend struct{ pipeline *pipeline }

var _ cli.Backend = backend{}

// named returns nil if discovery decides.
func (l backend) named(app *standin.App) (*plugin, error) {
	if app.Exact && app.Name == "" {
		return nil, nil
	}
	plugin, err := findPlugin(l.pipeline.plugins, app.Name)
	if err == nil && app.Exact && plugin.ID() != app.Name {
		return nil, fmt.Errorf("Argo CD would not find the plugin %q: the name must include the version, as in %s", app.Name, plugin.ID()) //nolint:staticcheck // a proper noun
	}
	return plugin, err
}

func (l backend) Generate(ctx context.Context, app *standin.App) ([]string, error) {
	plugin, err := l.named(app)
	if err != nil {
		return nil, err
	}
	to, method := route{plugin: plugin}, argo.Generate
	if plugin == nil && app.GeneratePaths != "" {
		whole, err := app.Upload(ctx, argo.Match)
		if err != nil {
			return nil, err
		}
		if to.decision = l.pipeline.match(ctx, whole.Upload(), l.pipeline.plugins); to.decision.winner == nil {
			// The render will say why not, and must see what the match saw.
			method = argo.Match
		}
	}
	packed, err := app.Upload(ctx, method)
	if err != nil {
		return nil, err
	}
	return l.pipeline.generate(ctx, packed.Upload(), to)
}

func (l backend) Announce(ctx context.Context, app *standin.App) ([]params.Announcement, error) {
	plugin, err := l.named(app)
	if err != nil {
		return nil, err
	}
	packed, err := app.Upload(ctx, argo.Announce)
	if err != nil {
		return nil, err
	}
	return l.pipeline.announce(ctx, packed.Upload(), route{plugin: plugin})
}

func (l backend) Discover(ctx context.Context, app *standin.App) ([]standin.Verdict, string, error) {
	packed, err := app.Upload(ctx, argo.Match)
	if err != nil {
		return nil, "", err
	}
	explained, err := l.pipeline.explain(ctx, packed.Upload())
	if err != nil {
		return nil, "", err
	}
	var verdicts []standin.Verdict
	for _, v := range explained {
		verdicts = append(verdicts, standin.NewVerdict(v.Plugin, v.Matched, v.Reason, v.Err))
	}
	var named *plugin
	if app.Name != "" {
		if named, err = l.named(app); err != nil {
			return verdicts, "", err
		}
	}
	for _, verdict := range explained {
		switch {
		case named != nil && named.ID() != verdict.Plugin:
		case verdict.Err != nil:
			return verdicts, "", fmt.Errorf("%s cannot decide, so the app fails: %w", verdict.Plugin, verdict.Err)
		case verdict.Matched, named != nil && named.matcher == nil:
			return verdicts, verdict.Plugin, nil
		case named != nil:
			return verdicts, "", app.Refused(named.ID())
		}
	}
	return verdicts, "", argo.ErrNoPlugin
}
