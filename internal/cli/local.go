package cli

import (
	"context"
	"fmt"

	"github.com/cmpkit/cmpkit/internal/engine"
	"github.com/cmpkit/cmpkit/params"
)

// local runs this binary's plugins.
type local struct{ engine *engine.Engine }

var _ Backend = local{}

// named returns nil if discovery decides.
func (l local) named(app *App) (*engine.Plugin, error) {
	if app.exact && app.Name == "" {
		return nil, nil
	}
	plugin, err := engine.Find(l.engine.Config().Plugins, app.Name)
	if err == nil && app.exact && plugin.ID != app.Name {
		return nil, fmt.Errorf("Argo CD would not find the plugin %q: the name must include the version, as in %s", app.Name, plugin.ID) //nolint:staticcheck // a proper noun
	}
	return plugin, err
}

func (l local) Generate(ctx context.Context, app *App) ([]string, error) {
	plugin, err := l.named(app)
	if err != nil {
		return nil, err
	}
	route, method := engine.Route{Plugin: plugin}, engine.MethodGenerate
	if plugin == nil && app.generationPaths != "" {
		whole, err := app.upload(ctx, engine.MethodMatch)
		if err != nil {
			return nil, err
		}
		if route.Decision = l.engine.Match(ctx, whole.Upload(), l.engine.Config().Plugins); route.Decision.Winner == nil {
			// The render will say why not, and must see what the match saw.
			method = engine.MethodMatch
		}
	}
	packed, err := app.upload(ctx, method)
	if err != nil {
		return nil, err
	}
	return l.engine.Generate(ctx, packed.Upload(), route)
}

func (l local) Announce(ctx context.Context, app *App) ([]params.Announcement, error) {
	plugin, err := l.named(app)
	if err != nil {
		return nil, err
	}
	packed, err := app.upload(ctx, engine.MethodAnnounce)
	if err != nil {
		return nil, err
	}
	return l.engine.Announce(ctx, packed.Upload(), engine.Route{Plugin: plugin})
}

func (l local) Discover(ctx context.Context, app *App) ([]engine.Verdict, string, error) {
	packed, err := app.upload(ctx, engine.MethodMatch)
	if err != nil {
		return nil, "", err
	}
	verdicts, err := l.engine.Explain(ctx, packed.Upload())
	if err != nil {
		return nil, "", err
	}
	var named *engine.Plugin
	if app.Name != "" {
		if named, err = l.named(app); err != nil {
			return verdicts, "", err
		}
	}
	for _, verdict := range verdicts {
		switch {
		case named != nil && named.ID != verdict.Plugin:
		case verdict.Err != nil:
			return verdicts, "", fmt.Errorf("%s cannot decide, so the app fails: %w", verdict.Plugin, verdict.Err)
		case verdict.Matched, named != nil && named.Matcher == nil:
			return verdicts, verdict.Plugin, nil
		case named != nil:
			return verdicts, "", refusedError(named.ID, app)
		}
	}
	return verdicts, "", engine.ErrNoPlugin
}
