package cmp

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/cmpkit/cmpkit/internal/engine"
	"github.com/cmpkit/cmpkit/internal/manifest"
	"github.com/cmpkit/cmpkit/params"
)

// enginePlugins checks definitions and hands them to the pipeline.
func enginePlugins(definitions []Definition) ([]*engine.Plugin, error) {
	if len(definitions) == 0 {
		return nil, errors.New("there is no plugin to run")
	}
	var plugins []*engine.Plugin
	for i, d := range definitions {
		switch {
		case d.Name == "":
			return nil, fmt.Errorf("plugin %d has no Name", i+1)
		case d.Plugin == nil:
			return nil, fmt.Errorf("the definition of %s has no Plugin", d.ID())
		case strings.ContainsAny(d.ID(), "/\x00") || strings.Trim(d.ID(), ".") == "":
			return nil, fmt.Errorf("%q cannot name a plugin, because it cannot name a socket file", d.ID())
		case slices.ContainsFunc(plugins, func(p *engine.Plugin) bool { return p.ID == d.ID() }):
			return nil, fmt.Errorf("two plugins are called %s", d.ID())
		}
		plugins = append(plugins, &engine.Plugin{
			ID: d.ID(), Name: d.Name, Matcher: d.Plugin.Discover(),
			AllowEmpty: d.AllowEmpty, GitCredentials: d.GitCredentials, PreserveFileMode: d.PreserveFileMode,
			RawParameters: d.RawParameters, Isolated: d.Isolated,
			Bind: func(call *engine.Call) engine.Hooks {
				return hooks{d.Plugin, &Request{
					App: App(call.App()), Env: maps.Clone(call.Variables), Params: slices.Clone(call.Params),
					call: call,
				}}
			},
		})
	}
	return plugins, nil
}

type hooks struct {
	plugin Plugin
	req    *Request
}

func (h hooks) Init(ctx context.Context) error { return h.plugin.Init(ctx, h.req) }

func (h hooks) Parameters(ctx context.Context) ([]params.Announcement, error) {
	return h.plugin.Parameters(ctx, h.req)
}

func (h hooks) Generate(ctx context.Context) ([]manifest.Object, error) {
	return h.plugin.Generate(ctx, h.req)
}
