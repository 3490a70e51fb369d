package cli

import (
	"context"
	"fmt"

	"github.com/spf13/pflag"

	"github.com/cmpkit/cmpkit/internal/engine"
	"github.com/cmpkit/cmpkit/params"
)

// A Backend runs plugins: this binary's own, or those behind sockets.
type Backend interface {
	// Generate returns the manifests as a server sends them.
	Generate(ctx context.Context, app *App) ([]string, error)
	Announce(ctx context.Context, app *App) ([]params.Announcement, error)
	// Discover returns the verdicts that it got even with an error, which says why
	// there is no winner.
	Discover(ctx context.Context, app *App) (verdicts []engine.Verdict, winner string, err error)
}

// A Target is where the commands for an app find their backend.
type Target struct {
	Flags func(*pflag.FlagSet)
	// Example holds the flags that each example needs.
	Example string
	Open    func(ctx context.Context, timings *Timings, use func(Backend) error) error
}

// refusedError is Argo CD's answer to an app that fails its named plugin's rule.
func refusedError(plugin string, app *App) error {
	return fmt.Errorf("the app names %s, whose discovery rule does not match %s", plugin, app.dir)
}
