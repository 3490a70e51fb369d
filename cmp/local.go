package cmp

import (
	"cmp"
	"context"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cmpkit/cmpkit/internal/argo"
	"github.com/cmpkit/cmpkit/params"
)

// A Source is an app to run without Argo CD: a repository, and what an
// Application would say about it.
type Source struct {
	Repo fs.FS
	// App holds the build facts. Its Path is the app's directory within Repo;
	// empty means the root.
	App App
	// Plugin names the plugin, with or without its version. Empty leaves it to
	// discovery, unless there is only one plugin and it has no discovery rule.
	Plugin string
	// Env and Params are as in a [Request].
	Env    map[string]string
	Params params.Values
	// Environ holds more variables as NAME=value, under the names that the repo server
	// would give them, such as those of git credentials.
	Environ []string
}

// A Verdict is one plugin's answer to discovery.
type Verdict struct {
	// Plugin is a [Definition.ID].
	Plugin  string
	Matched bool
	Reason  string
	// Err means that the match is undecided.
	Err error
}

// Render returns the objects that Argo CD would get for a source. It needs no
// socket, and [Server.Serve] need not be running.
//
// Each call of Render, Announce or Match stands alone: it has the server's limits
// to itself, and does not trim CacheDir. Once ctx ends it waits some seconds for
// the plugin to stop, so that its files can be deleted.
func (s *Server) Render(ctx context.Context, source Source) (Manifests, error) {
	texts, err := runLocally(ctx, s, source, (*pipeline).generate)
	if err != nil {
		return nil, err
	}
	return Parse("the reply", []byte(strings.Join(texts, "\n")))
}

// Announce returns the parameters that Argo CD would show for a source.
func (s *Server) Announce(ctx context.Context, source Source) ([]params.Announcement, error) {
	return runLocally(ctx, s, source, (*pipeline).announce)
}

// Match returns each plugin's verdict on a source, in order. The first that
// matches or is undecided settles the app.
func (s *Server) Match(ctx context.Context, source Source) ([]Verdict, error) {
	return runLocally(ctx, s, source, func(p *pipeline, ctx context.Context, upload argo.Upload, _ route) ([]Verdict, error) {
		return p.explain(ctx, upload)
	})
}

func runLocally[T any](ctx context.Context, s *Server, source Source, call func(*pipeline, context.Context, argo.Upload, route) (T, error)) (value T, err error) {
	source.App.Path = filepath.ToSlash(cmp.Or(source.App.Path, "."))
	packed, err := argo.Pack(ctx, source.Repo, slices.Concat(source.App.Environ(), params.Environ(source.Params, source.Env), source.Environ))
	if err != nil {
		return value, err
	}
	err = s.withPipeline(func(p *pipeline) error {
		plugin, err := findPlugin(p.plugins, source.Plugin)
		if err == nil {
			value, err = call(p, ctx, packed.Upload(), route{plugin: plugin})
		}
		return err
	})
	return value, err
}
