package script

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/cmpkit/cmpkit/cmp"
	"github.com/cmpkit/cmpkit/cmp/script/internal/config"
	"github.com/cmpkit/cmpkit/internal/form"
	"github.com/cmpkit/cmpkit/internal/manifest"
	"github.com/cmpkit/cmpkit/internal/sandbox"
	"github.com/cmpkit/cmpkit/params"
)

type plugin struct {
	spec    config.Spec
	options Options
}

var (
	_ cmp.Plugin          = (*plugin)(nil)
	_ cmp.ParameterLister = (*plugin)(nil)
	_ sandbox.Scripted    = (*plugin)(nil)
	_ form.Verbatim       = (*plugin)(nil)
)

func (*plugin) KeepsClearedParameters() {}

func (*plugin) RunsOnlyCommands() {}

// ParameterNames cannot know what a dynamic command would announce.
func (p *plugin) ParameterNames() (names []string) {
	if p.spec.Parameters.Dynamic.Argv() != nil {
		return nil
	}
	for _, announcement := range p.spec.Parameters.Static {
		names = append(names, announcement.Name)
	}
	return names
}

func (p *plugin) Init(ctx context.Context, req *cmp.Request) error {
	if p.spec.Init.Argv() == nil {
		return nil
	}
	_, err := p.run(ctx, "init", req.Command, p.spec.Init)
	return err
}

func (p *plugin) Generate(ctx context.Context, req *cmp.Request) (cmp.Manifests, error) {
	result, err := p.run(ctx, "generate", req.Command, p.spec.Generate)
	if err != nil {
		return nil, err
	}
	manifests, err := req.Parse(ctx, "its output", result.Stdout)
	if errors.Is(err, cmp.ErrDropped) {
		logger(ctx).Warn("a part of the output is lost, as it is with the stock sidecar", "error", err.Error())
	} else if err != nil {
		return nil, withStderr(err, result.Stderr)
	}
	if len(manifests) == 0 && p.options.FailOnEmpty {
		return nil, withStderr(fmt.Errorf("the command printed %w", manifest.ErrEmpty), result.Stderr)
	}
	if len(manifests) == 0 && result.Stderr != "" {
		logger(ctx).Warn("the command printed no objects", "stderr", result.Stderr)
	}
	return manifests, nil
}

func (p *plugin) Parameters(ctx context.Context, req *cmp.Request) ([]params.Announcement, error) {
	var dynamic []params.Announcement
	if command := p.spec.Parameters.Dynamic; command.Argv() != nil {
		result, err := p.run(ctx, "parameters", req.Command, command)
		if err != nil {
			return nil, err
		}
		if err := json.Unmarshal(result.Stdout, &dynamic); err != nil {
			return nil, withStderr(fmt.Errorf("the command must print one JSON array of announcements: %w", err), result.Stderr)
		}
	}
	return slices.Concat(dynamic, p.spec.Parameters.Static), nil
}

// withStderr is for a command that reported success but printed the wrong thing.
func withStderr(err error, stderr string) error {
	if stderr == "" {
		return err
	}
	return fmt.Errorf("%w; its stderr: %s", err, stderr)
}
