package engine

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/cmpkit/cmpkit/discovery"
	"github.com/cmpkit/cmpkit/internal/manifest"
	"github.com/cmpkit/cmpkit/params"
)

// A Plugin is a cmp.Definition, as the pipeline needs it.
type Plugin struct {
	// ID is the name that Applications use.
	ID      string
	Name    string
	Matcher discovery.Matcher
	Bind    func(*Call) Hooks

	AllowEmpty       bool
	GitCredentials   bool
	PreserveFileMode bool
	RawParameters    bool
	Isolated         bool
}

// Hooks are a plugin's methods, bound to one request.
type Hooks interface {
	Init(context.Context) error
	Generate(context.Context) ([]manifest.Object, error)
	Parameters(context.Context) ([]params.Announcement, error)
}

// ErrNoPlugin means that discovery chose none.
var ErrNoPlugin = errors.New("no plugin matches this app")

// Find returns the plugin that a person means by a name, with or without its
// version. For no name it returns the only plugin if that has no matcher, and
// otherwise nil: discovery decides.
func Find(plugins []*Plugin, name string) (*Plugin, error) {
	if name == "" {
		if len(plugins) == 1 && plugins[0].Matcher == nil {
			return plugins[0], nil
		}
		return nil, nil
	}
	var ids []string
	var named []*Plugin
	for _, plugin := range plugins {
		if plugin.ID == name {
			return plugin, nil
		}
		if ids = append(ids, plugin.ID); plugin.Name == name {
			named = append(named, plugin)
		}
	}
	if len(named) != 1 {
		return nil, fmt.Errorf("%q does not name one plugin; the plugins are %s", name, strings.Join(ids, ", "))
	}
	return named[0], nil
}
