package cmp

import (
	"context"
	"errors"
)

// Wrap returns a definition whose plugin renders another request. Before each
// Init, prepare makes that, usually with [Request.Derive]; Init and Generate both
// get it. Discovery and Parameters see the request as it came, so the form needs
// none of what prepare does. To reach the stages of a [Pipe], wrap the pipe.
//
// The plugin's parameters are checked before prepare runs. A wrapper that has
// parameters of its own is a type that embeds the plugin, with a Parameters method.
func Wrap(plugin Definition, prepare func(ctx context.Context, req *Request) (*Request, error)) Definition {
	if plugin.Plugin != nil {
		plugin.Plugin = &wrapper{Plugin: plugin.Plugin, prepare: prepare}
	}
	return plugin
}

type wrapper struct {
	Plugin
	prepare func(context.Context, *Request) (*Request, error)
}

// prepared holds the request that each wrapper has made.
type prepared struct {
	by      *wrapper
	request *Request
	earlier *prepared
}

func (w *wrapper) Init(ctx context.Context, req *Request) error {
	derived, err := w.prepare(ctx, req)
	if err != nil {
		return err
	}
	if derived == nil {
		return errors.New("the function given to cmp.Wrap returned no request")
	}
	earlier, _ := State[*prepared](req)
	SetState(req, &prepared{w, derived, earlier})
	return w.Plugin.Init(ctx, derived)
}

func (w *wrapper) Generate(ctx context.Context, req *Request) (Manifests, error) {
	for p, _ := State[*prepared](req); p != nil; p = p.earlier {
		if p.by == w {
			return w.Plugin.Generate(ctx, p.request)
		}
	}
	return nil, errors.New("a wrapped plugin's Init must be called before its Generate")
}

func (w *wrapper) ParameterNames() []string {
	if lister, ok := w.Plugin.(ParameterLister); ok {
		return lister.ParameterNames()
	}
	return nil
}
