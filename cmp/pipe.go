package cmp

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/cmpkit/cmpkit/discovery"
	"github.com/cmpkit/cmpkit/internal/argo"
	"github.com/cmpkit/cmpkit/internal/manifest"
	"github.com/cmpkit/cmpkit/params"
)

// Pipe returns a definition whose objects go from the plugin through each stage in
// turn. It has the plugin's name, discovery rule and settings. Set GitCredentials and
// RawParameters on the plugin, not on the result: each part has its own.
//
// It announces the parameters of all its parts; two of one name are an error. Each
// part has its own [State] and caches, and gets git credentials, raw parameters and
// [Grants] only if it asks. Only the last stage's result must not be empty.
func Pipe(plugin Definition, stages ...Stage) Definition {
	if plugin.Plugin == nil || len(stages) == 0 {
		return plugin
	}
	p := &pipe{head: plugin.Plugin, parts: []pipePart{{
		StageInfo: StageInfo{Name: "the plugin", GitCredentials: plugin.GitCredentials, RawParameters: plugin.RawParameters},
	}}}
	if inner, ok := plugin.Plugin.(*pipe); ok {
		p.head, p.parts = inner.head, slices.Clone(inner.parts)
	}
	for at := range p.parts {
		p.parts[at].grants = p.parts[at].grants.plus(plugin.grants())
	}
	for _, stage := range stages {
		part := pipePart{StageInfo: describe(stage), stage: stage, grants: declaredBy(stage)}
		part.Name = "stage " + part.Name
		p.parts = append(p.parts, part)
		plugin.GitCredentials, plugin.Isolated = plugin.GitCredentials || part.GitCredentials, plugin.Isolated || part.Isolated
	}
	plugin.Plugin, plugin.RawParameters, plugin.Grants = p, false, nil
	return plugin
}

type pipe struct {
	head Plugin
	// parts[0] describes the head.
	parts []pipePart
}

type pipePart struct {
	StageInfo
	stage  Stage
	grants Grants
}

type announcer interface {
	Parameters(context.Context, *Request) ([]params.Announcement, error)
}

// request gives a part what it has asked for and no more.
func (p *pipe) request(req *Request, at int) *Request {
	own, part := *req, p.parts[at]
	if own.within = fmt.Sprintf("%s/%d", req.within, at); at > 0 {
		own.part = own.within + " " + part.Name
	}
	own.gitCredentials = req.gitCredentials && part.GitCredentials
	own.access = req.access.plus(part.grants.Commands)
	if part.RawParameters {
		own.environ = req.sent
	}
	return own.refreshed()
}

func (p *pipe) Discover() discovery.Matcher { return p.head.Discover() }

func (p *pipe) Init(ctx context.Context, req *Request) error {
	return p.head.Init(ctx, p.request(req, 0))
}

func (p *pipe) Parameters(ctx context.Context, req *Request) ([]params.Announcement, error) {
	var all []params.Announcement
	owners := make(map[string]int)
	for at, part := range p.parts {
		announcements, err := p.announce(ctx, req, at)
		if err != nil {
			return nil, err
		}
		for _, a := range announcements {
			if owner, taken := owners[a.Name]; taken && owner != at {
				return nil, fmt.Errorf("%s and %s both have a parameter %q", p.parts[owner].Name, part.Name, a.Name)
			}
			owners[a.Name] = at
		}
		all = append(all, announcements...)
	}
	return all, nil
}

func (p *pipe) announce(ctx context.Context, req *Request, at int) (announcements []params.Announcement, err error) {
	part := p.parts[at]
	source, announces := part.stage.(announcer)
	if at == 0 {
		source, announces = p.head, true
	}
	switch {
	case !announces:
		return nil, nil
	case part.RawParameters && req.call.job.Method != argo.Announce:
		return listedBy(req.call, source), nil
	case at == 0:
		announcements, err = source.Parameters(ctx, p.request(req, at))
		req.call.noteHead(p.head, announcements)
		return announcements, err
	}
	err = part.run(ctx, req, func() error {
		announcements, err = source.Parameters(ctx, p.request(req, at))
		return err
	})
	return announcements, err
}

func (p *pipe) Generate(ctx context.Context, req *Request) (Manifests, error) {
	objects, complaint := p.head.Generate(ctx, p.request(req, 0))
	if complaint != nil && !errors.Is(complaint, manifest.ErrEmpty) {
		return nil, complaint
	}
	objects, err := manifest.Clone(objects)
	for at := 1; at < len(p.parts) && err == nil; at++ {
		err = p.parts[at].run(ctx, req, func() (err error) {
			if objects, err = p.parts[at].stage.Process(ctx, p.request(req, at), objects); err == nil {
				objects, err = manifest.Clone(objects)
			}
			return err
		})
	}
	switch {
	case err != nil:
		return nil, err
	case len(objects) == 0:
		return nil, complaint
	default:
		return objects, nil
	}
}

// run makes a stage a phase of its own. A panic stays in that phase, and so names it.
func (part pipePart) run(ctx context.Context, req *Request, do func() error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	leave := req.call.enter(part.Name)
	if err := do(); err != nil {
		return fmt.Errorf("%s: %w", part.Name, err)
	}
	leave()
	return nil
}
