package cmp

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/cmpkit/cmpkit/internal/form"
	"github.com/cmpkit/cmpkit/internal/spelling"
	"github.com/cmpkit/cmpkit/params"
)

// mostUnknown bounds the complaints about one Application's parameters.
const mostUnknown = 10

// A ParameterLister is a plugin or a stage that can name its parameters without
// looking at a request. With RawParameters its Parameters is not called in a render,
// so only this lets a misspelt one be noticed. Nil means that it cannot tell.
type ParameterLister interface {
	ParameterNames() []string
}

// listedBy returns announcements that have only a name.
func listedBy[T any](c *call, part T) (announcements []params.Announcement) {
	if lister, ok := any(part).(ParameterLister); ok {
		for _, name := range lister.ParameterNames() {
			announcements = append(announcements, params.Announcement{Name: name})
		}
	}
	if announcements == nil {
		c.unlisted.Store(true)
	}
	return announcements
}

// settleParameters returns the request for Init and Generate: its parameters are
// checked, and have their announced defaults, in the variables too.
func (r *Request) settleParameters(ctx context.Context, announcements []params.Announcement) (*Request, error) {
	plugin := r.call.plugin
	if plugin.RawParameters {
		return r, r.checkNames(ctx, listedBy(r.call, plugin.Plugin))
	}
	unknown := r.checkNames(ctx, announcements)
	values := withoutCleared(r.Params, slices.DeleteFunc(slices.Clone(announcements), func(a params.Announcement) bool {
		return isVerbatim(plugin.Plugin) || slices.Contains(r.call.verbatim, a.Name)
	}))
	applied, err := params.Apply(announcements, values, r.Env)
	if err := errors.Join(unknown, err); err != nil || reflect.DeepEqual(applied, r.Params) {
		return r, err
	}
	settled := *r
	settled.environ = withSettings(r.environ, applied, r.Env)
	return settled.refreshed(), nil
}

func isVerbatim(plugin Plugin) bool {
	if wrapped, ok := plugin.(*wrapper); ok {
		return isVerbatim(wrapped.Plugin)
	}
	_, verbatim := plugin.(form.Verbatim)
	return verbatim
}

// noteHead keeps for a pipe's plugin what holds of its parameters when it is alone.
func (c *call) noteHead(head Plugin, announcements []params.Announcement) {
	if len(announcements) == 0 {
		c.unlisted.Store(true)
	}
	if isVerbatim(head) {
		c.mu.Lock()
		defer c.mu.Unlock()
		for _, a := range announcements {
			c.verbatim = append(c.verbatim, a.Name)
		}
	}
}

// withoutCleared drops each empty parameter that [params.Decode] would give a default.
func withoutCleared(values params.Values, announcements []params.Announcement) params.Values {
	for _, a := range announcements {
		neverEmpty := a.ItemType == "number" || a.ItemType == "boolean" ||
			form.IsNeverEmpty(form.Field{Name: a.Name, Tooltip: a.Tooltip, Default: a.String, Variable: a.Variable})
		value, _ := values.Get(a.Name)
		cleared := value.String != nil && *value.String == "" && len(value.Array)+len(value.Map) == 0
		if cleared && neverEmpty && (a.String != "" || a.Variable != "") {
			values = slices.DeleteFunc(slices.Clone(values), func(v params.Value) bool { return v.Name == a.Name })
		}
	}
	return values
}

// checkNames warns of the parameters that nothing announces, or refuses them. A
// plugin that announces none may read any.
func (r *Request) checkNames(ctx context.Context, announcements []params.Announcement) error {
	if len(r.Params) == 0 || len(announcements) == 0 || r.call.unlisted.Load() {
		return nil
	}
	var names []string
	for _, a := range announcements {
		names = append(names, a.Name)
	}
	var errs []error
	for _, value := range r.Params {
		if len(errs) < mostUnknown && !slices.Contains(names, value.Name) {
			errs = append(errs, fmt.Errorf("there is no parameter %.100q; the nearest is %q", value.Name, spelling.Nearest(value.Name, names)))
		}
	}
	if r.call.job.StrictParameters {
		return errors.Join(errs...)
	}
	for _, err := range errs {
		logger(ctx).Warn(err.Error())
	}
	return nil
}
