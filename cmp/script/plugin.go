package script

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/cmpkit/cmpkit/cmp"
	"github.com/cmpkit/cmpkit/cmp/script/internal/config"
	"github.com/cmpkit/cmpkit/params"
)

type plugin struct {
	spec    config.Spec
	options Options
}

var _ cmp.Plugin = (*plugin)(nil)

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
	manifests, err := cmp.Parse("its output", result.Stdout)
	if errors.Is(err, cmp.ErrDropped) {
		logger(ctx).Warn("a part of the output is lost, as it is with the stock sidecar", "error", err.Error())
	} else if err != nil {
		return nil, withStderr(err, result.Stderr)
	}
	if len(manifests) == 0 && p.options.FailOnEmpty {
		return nil, withStderr(errors.New("the command printed no objects"), result.Stderr)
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
