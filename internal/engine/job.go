package engine

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/go-logr/logr"

	"github.com/cmpkit/cmpkit/internal/askpass"
	"github.com/cmpkit/cmpkit/internal/manifest"
	"github.com/cmpkit/cmpkit/params"
	"github.com/cmpkit/cmpkit/stream"
)

var errEmpty = errors.New("it returned no objects, which could prune the whole application; if that is meant, set AllowEmpty in the plugin's Definition")

// A job is all that a plugin call needs but the archive. It can be sent to a worker.
type job struct {
	Method      Method
	Plugin      string
	AppPath     string
	Environ     []string
	Credentials askpass.Credentials
	Secrets     []string
	// Scratch is a directory to make on first use. NoScratch says why there is none.
	Scratch, NoScratch string
	CacheDir           string
	MaxReply           int64
	GitHosts           []string
	HasAskpass         bool
}

type result struct {
	Manifests     []string
	Announcements []params.Announcement
}

// A watcher hears of a job's progress: its request, or the line to its server.
type watcher interface {
	enterPhase(name string)
	foundSecrets(values []string)
}

func (j *job) run(ctx context.Context, plugin *Plugin, archive *stream.Archive, watcher watcher, daemons *daemons) (done result, err error) {
	call := newCall(j, plugin, archive, watcher, daemons)
	defer call.close()
	// Commands read the variables for themselves, whatever is in them.
	if call.Params, call.Variables, err = params.FromEnviron(j.Environ); err != nil && !plugin.RawParameters {
		return done, fmt.Errorf("%s: %w", plugin.Name, err)
	}
	if j.Method == MethodAnnounce || !plugin.RawParameters {
		err = call.phase(ctx, PhaseParameters, func(ctx context.Context) (err error) {
			done.Announcements, err = plugin.Bind(call).Parameters(ctx)
			return err
		})
		if err != nil || j.Method == MethodAnnounce {
			return done, err
		}
		if err := call.apply(done.Announcements); err != nil {
			return result{}, fmt.Errorf("%s: %w", plugin.Name, err)
		}
	}

	hooks := plugin.Bind(call)
	if err := call.phase(ctx, PhaseInit, hooks.Init); err != nil {
		return result{}, err
	}
	var manifests []string
	err = call.phase(ctx, PhaseGenerate, func(ctx context.Context) error {
		objects, err := hooks.Generate(ctx)
		if err == nil {
			manifests, err = manifest.Encode(objects, j.MaxReply)
		}
		if err != nil || len(manifests) > 0 {
			return err
		}
		if !plugin.AllowEmpty {
			return errEmpty
		}
		logr.FromContextAsSlogLogger(ctx).Warn("the plugin returned no objects")
		return nil
	})
	return result{Manifests: manifests}, err
}

// apply gives the call its announced defaults, in the variables too.
func (c *Call) apply(announcements []params.Announcement) error {
	applied, err := params.Apply(announcements, c.Params, c.Variables)
	if err != nil || reflect.DeepEqual(applied, c.Params) {
		return err
	}
	others := slices.DeleteFunc(slices.Clone(c.Environ), func(entry string) bool {
		return strings.HasPrefix(entry, "PARAM_") || strings.HasPrefix(entry, "ARGOCD_APP_PARAMETERS=")
	})
	c.Params, c.Environ = applied, slices.Concat(others, params.Environ(applied, nil))
	return nil
}
