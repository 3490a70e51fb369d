package cmp

import (
	"context"
	"errors"
	"fmt"

	"github.com/cmpkit/cmpkit/internal/argo"
	"github.com/cmpkit/cmpkit/internal/askpass"
	"github.com/cmpkit/cmpkit/internal/manifest"
	"github.com/cmpkit/cmpkit/internal/proc"
	"github.com/cmpkit/cmpkit/internal/reads"
	"github.com/cmpkit/cmpkit/params"
)

var errEmpty = errors.New("it returned no objects, which could prune the whole application; if that is meant, set AllowEmpty in the plugin's Definition")

// A job is all that a plugin call needs but the archive. It can be sent to a worker.
type job struct {
	Method      argo.Method
	Plugin      string
	AppPath     string
	Environ     []string
	Credentials askpass.Credentials
	Secrets     []string
	// Record asks for a log of what is read. Refresh is [Request.Refresh].
	Record, Refresh bool
	// Mark is on every process that the job starts.
	Mark proc.Mark
	// Sandbox is nil if the plugin has none.
	Sandbox *jobSandbox
	// Shielded keeps commands that have no sandbox from the server's workers.
	Shielded bool
	// Scratch is a directory to make on first use. NoScratch says why there is none.
	Scratch, NoScratch string
	CacheDir           string
	MaxReply, MaxCache int64
	StrictParameters   bool
	GitHosts           []string
	HasAskpass         bool
}

type result struct {
	Manifests     []string
	Announcements []params.Announcement
	FilledCache   bool
	Log           reads.Log
}

func (j *job) run(ctx context.Context, plugin *plugin, h host) (done result, err error) {
	call := newCall(ctx, j, plugin, h)
	defer call.close()
	req := call.newRequest()
	// Commands read the variables for themselves, whatever is in them.
	if _, _, err := params.FromEnviron(j.Environ); err != nil && !plugin.RawParameters {
		return done, fmt.Errorf("%s: %w", plugin.Name, err)
	}
	if j.Method == argo.Announce || !plugin.RawParameters {
		err = call.phase(ctx, phaseParameters, func(ctx context.Context) (err error) {
			done.Announcements, err = plugin.Plugin.Parameters(ctx, req.refreshed())
			return err
		})
		if err != nil || j.Method == argo.Announce {
			return done, err
		}
	}
	if req, err = req.settleParameters(ctx, done.Announcements); err != nil {
		return result{}, fmt.Errorf("%s: %w", plugin.Name, err)
	}
	if err := call.phase(ctx, phaseInit, func(ctx context.Context) error { return plugin.Plugin.Init(ctx, req) }); err != nil {
		return result{}, err
	}
	var manifests []string
	err = call.phase(ctx, phaseGenerate, func(ctx context.Context) error {
		objects, err := plugin.Plugin.Generate(ctx, req)
		if err == nil {
			manifests, err = manifest.Encode(objects, j.MaxReply)
		}
		switch {
		case err != nil:
			return err
		case len(manifests) > 0:
			manifest.WarnNoAPIVersion(logger(ctx), objects)
		case !plugin.AllowEmpty:
			return errEmpty
		default:
			logger(ctx).Warn("the plugin returned no objects")
		}
		return nil
	})
	done = result{Manifests: manifests, FilledCache: call.filledCache.Load()}
	if j.Record {
		done.Log = call.recorder.Log()
	}
	return done, err
}
