// Package cli is the commands of every plugin binary, which the cmpkit command shares.
// Each plugin links it, so it imports nothing heavy.
package cli

import (
	"context"

	"github.com/spf13/pflag"

	"github.com/cmpkit/cmpkit/internal/cli/standin"
	"github.com/cmpkit/cmpkit/params"
)

// A Backend runs plugins: this binary's own, or those behind sockets.
type Backend interface {
	// Generate returns the manifests as a server sends them.
	Generate(ctx context.Context, app *standin.App) ([]string, error)
	Announce(ctx context.Context, app *standin.App) ([]params.Announcement, error)
	// Discover returns the verdicts that it got even with an error, which says why
	// there is no winner.
	Discover(ctx context.Context, app *standin.App) (verdicts []standin.Verdict, winner string, err error)
}

// A Target is where the commands for an app find their backend.
type Target struct {
	Flags func(*pflag.FlagSet)
	// Example holds the flags that each example needs.
	Example string
	Open    func(ctx context.Context, timings *standin.Timings, use func(Backend) error) error
}

var _ Backend = standin.Sockets{}
