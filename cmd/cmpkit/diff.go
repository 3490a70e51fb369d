package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/pflag"

	"github.com/cmpkit/cmpkit/internal/cli"
	"github.com/cmpkit/cmpkit/internal/cli/cmdline"
	"github.com/cmpkit/cmpkit/internal/cli/standin"
	"github.com/cmpkit/cmpkit/internal/manifest"
)

// The statuses of diff(1) and kubectl diff.
const (
	statusDifferent = 1
	statusTrouble   = 2
)

type differ struct {
	cmdline.Console
	app     standin.AppFlags
	timeout time.Duration
	secrets cli.SecretHider
}

func diffCommand(console cmdline.Console) cmdline.Command {
	d := &differ{Console: console, secrets: cli.SecretHider{Console: console}}
	return cmdline.Command{
		Name: "diff", Args: "LEFT RIGHT DIR",
		Help: `Render an app through two plugins, and show the objects that differ.

LEFT and RIGHT are each a plugin.yaml or a directory of them, a binary built on cmp.Main,
or a running server's socket or a directory of them. Both get the same upload. A side with
one plugin uses it whatever the app names. The order of objects and keys does not count.

Exit status: 0 the same, 1 different, 2 a render failed or the command line is wrong.`,
		Examples: []string{
			"diff plugin.yaml ./greeter apps/web --param replicas=3",
			"diff /tmp/plugins/greeter-v1.sock ./greeter --app application.yaml",
		},
		Flags: func(flags *pflag.FlagSet) {
			declareTimeout(flags, &d.timeout)
			d.secrets.Declare(flags)
			d.app.Declare(flags)
		},
		Run: d.run,
	}
}

func (d *differ) run(ctx context.Context, args []string) error {
	if len(args) < 2 {
		return cmdline.Usagef("give two plugins and the app's directory")
	}
	left, right := side{name: args[0]}, side{name: args[1]}
	var different bool
	err := d.app.WithApps(ctx, d.Console, new(standin.Timings), args[2:], func(apps []*standin.App) (err error) {
		if err := errors.Join(d.render(ctx, &left, apps), d.render(ctx, &right, apps)); err != nil {
			return err
		}
		hideSecrets(&d.secrets, left, right)
		different, err = compare(d.Out, left, right)
		if different {
			d.secrets.Mention()
		}
		return err
	})
	switch exit, ok := errors.AsType[*cmdline.Exit](err); {
	case ok && exit.Status == cmdline.StatusUsage:
		return err
	case err != nil:
		return &cmdline.Exit{Status: statusTrouble, Err: err, NoHint: true}
	case different:
		return &cmdline.Exit{Status: statusDifferent}
	default:
		return nil
	}
}

// A side is one plugin of a diff, and what it rendered.
type side struct {
	name    string
	objects []manifest.Object
}

func (d *differ) render(ctx context.Context, s *side, apps []*standin.App) error {
	err := withSockets(ctx, s.name, func(path string) (err error) {
		s.objects, err = cli.Render(ctx, standin.Sockets{Path: path, Timeout: d.timeout, Timings: new(standin.Timings)}, apps)
		return err
	})
	if err != nil {
		return fmt.Errorf("%s: %w", s.name, err)
	}
	return nil
}
