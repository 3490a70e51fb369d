package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/cmpkit/cmpkit/internal/argo"
	"github.com/cmpkit/cmpkit/internal/cli/cmdline"
	"github.com/cmpkit/cmpkit/internal/cli/standin"
)

const exitStatuses = "Exit status: 0 done, 1 failed, 2 a mistake in the command line, 3 no plugin matches."

// AppCommands returns render, discover and params.
func AppCommands(console cmdline.Console, target Target) []cmdline.Command {
	secrets := &SecretHider{Console: console}
	return []cmdline.Command{
		appCommand(console, target, "yaml", render(secrets), cmdline.Command{
			Name:  "render",
			Flags: secrets.Declare,
			Help: `Print an app's manifests, as Argo CD would get them.

The plugin sees the whole repository that holds DIR, as it is on disk, without .git and
what git ignores. With --app, DIR is the checkout, and defaults to the current directory.`,
			Examples: []string{"apps/web", "apps/web --param replicas=3 --env TIER=prod -o json", "--app application.yaml --timings"},
		}),
		appCommand(console, target, "table", discover, cmdline.Command{
			Name:     "discover",
			Help:     "Show whether each plugin matches an app, why, and which one wins.",
			Examples: []string{"apps/web", "--app application.yaml -o json"},
		}),
		appCommand(console, target, "table", announce, cmdline.Command{
			Name:     "params",
			Help:     "Show the parameters that Argo CD would offer for an app.",
			Examples: []string{"apps/web", "apps/web -o json"},
		}),
	}
}

// A job is a command's work once its apps and backend are known.
type job struct {
	backend Backend
	apps    []*standin.App
	out     io.Writer
	json    bool
}

func appCommand(console cmdline.Console, target Target, format string, run func(context.Context, job) error, command cmdline.Command) cmdline.Command {
	var appFlags standin.AppFlags
	var output string
	var showTimings bool
	command.Args, command.Help = "DIR", command.Help+"\n\n"+exitStatuses
	for i, example := range command.Examples {
		command.Examples[i] = command.Name + " " + strings.TrimSpace(target.Example+" "+example)
	}
	ownFlags := command.Flags
	command.Flags = func(flags *pflag.FlagSet) {
		if target.Flags != nil {
			target.Flags(flags)
		}
		flags.StringVarP(&output, "output", "o", format, "`format`: "+format+" or json")
		flags.BoolVar(&showTimings, "timings", false, "show on stderr how long each phase took")
		if ownFlags != nil {
			ownFlags(flags)
		}
		appFlags.Declare(flags)
	}
	command.Run = func(ctx context.Context, args []string) error {
		if !slices.Contains([]string{format, "json"}, output) {
			return cmdline.Usagef("--output is %q, not %s or json", output, format)
		}
		timings := new(standin.Timings)
		return target.Open(ctx, timings, func(backend Backend) error {
			return appFlags.WithApps(ctx, console, timings, args, func(apps []*standin.App) error {
				if showTimings {
					defer timings.Write(console.Err)
				}
				return run(ctx, job{backend: backend, apps: apps, out: console.Out, json: output == "json"})
			})
		})
	}
	return command
}

// eachApp stops at the first error. Among several sources, one that asks for no
// plugin and matches none is Argo CD's own to render, and so is passed over.
func eachApp(ctx context.Context, apps []*standin.App, do func(*standin.App) error) error {
	var done int
	for _, app := range apps {
		switch err := do(app); {
		case err == nil:
			done++
		case app.OneOfSeveral && !app.HasPluginBlock() && errors.Is(err, argo.ErrNoPlugin):
			cmdline.Logger(ctx).Warn(fmt.Sprintf("left out %s: %v", app.Label, err))
		default:
			app.MentionIgnored(ctx)
			if app.OneOfSeveral {
				err = fmt.Errorf("%s: %w", app.Label, err)
			}
			return err
		}
	}
	if done == 0 {
		return argo.ErrNoPlugin
	}
	return nil
}

// show writes one app's result: a JSON value, or a table under the source's name.
func (j job) show(app *standin.App, value any, rows [][]string, footer string) error {
	if j.json {
		encoder := json.NewEncoder(j.out)
		encoder.SetIndent("", "  ")
		encoder.SetEscapeHTML(false)
		return encoder.Encode(value)
	}
	if app.OneOfSeveral {
		fmt.Fprintf(j.out, "== %s\n", cmdline.Printable(app.Label))
	}
	if err := cmdline.WriteTable(j.out, rows); err != nil {
		return err
	}
	_, err := io.WriteString(j.out, cmdline.Printable(footer))
	return err
}
