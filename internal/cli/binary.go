package cli

import (
	"context"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/cmpkit/cmpkit/internal/engine"
	"github.com/cmpkit/cmpkit/internal/sidecar"
)

// flagVariablePrefix is the stock sidecar's.
const flagVariablePrefix = "ARGOCD_CMP_SERVER_"

// A Server is the cmp.Server behind a binary. Each context carries the logger.
type Server interface {
	// Load finds the plugins, and comes before the other methods. In a worker it
	// does not return.
	Load(ctx context.Context) error
	Serve(ctx context.Context) error
	Sockets() ([]sidecar.Socket, error)
	// WithEngine runs the pipeline for a local command, and tells it the phases of
	// each request.
	WithEngine(tell func(engine.Phase), use func(*engine.Engine) error) error
}

// A Binary is a program built on cmp.Main.
type Binary struct {
	Console
	Name   string
	Server Server
	// ServerFlags declares the flags that set the server's fields.
	ServerFlags func(*pflag.FlagSet)
	// AddedFlags and AddedCommands are those of extensions.
	AddedFlags    *flag.FlagSet
	AddedCommands []Command
	// Worker means that a server started this process, with its own arguments.
	Worker bool

	flags               *pflag.FlagSet
	logFormat, logLevel string
}

// Run runs the command that the arguments name, and returns the exit status.
func (b *Binary) Run(ctx context.Context, args []string) int {
	b.flags = newFlagSet()
	b.flags.StringVar(&b.logFormat, "logformat", "json", "json or text")
	b.flags.StringVar(&b.logLevel, "loglevel", "info", "debug, info, warn or error")
	b.ServerFlags(b.flags)
	program := &Program{
		Console: b.Console, Name: b.Name, Default: "serve", Shared: b.flags, Commands: b.commands(),
		Help:     b.Name + " is an Argo CD Config Management Plugin. With no command it serves.",
		Examples: []string{"render apps/web", "render --app application.yaml", "--logformat text --socket-dir /tmp/plugins"},
	}
	if err := b.checkAdditions(program.Commands); err != nil {
		return program.report(ctx, nil, err)
	}
	b.flags.AddGoFlagSet(b.AddedFlags)
	return program.Run(ctx, args)
}

func (b *Binary) commands() []Command {
	commands := []Command{b.starting(b.serveCommand(), b.serverLog)}
	for _, command := range AppCommands(b.Console, Target{Open: b.openEngine}) {
		command.Shows = b.showing("loglevel", "timeout", "cache-dir", "work-dir", "worker-memory", "max-packed", "max-unpacked", "max-entries", "max-reply")
		commands = append(commands, b.starting(command, b.localLog))
	}
	for _, command := range b.AddedCommands {
		command.Shows = b.showing()
		commands = append(commands, b.starting(command, b.localLog))
	}
	return append(commands, b.starting(b.healthCommand(), noLog), VersionCommand(b.Console, b.Name))
}

// checkAdditions refuses a name that would silently hide another. A new built-in
// name must yield to an extension's instead, or working binaries would not start.
func (b *Binary) checkAdditions(commands []Command) (err error) {
	taken := map[string]bool{"": true, "help": true}
	for _, command := range commands {
		if taken[command.Name] {
			return fmt.Errorf("an extension's subcommand cannot be called %q", command.Name)
		}
		taken[command.Name] = true
	}
	b.AddedFlags.VisitAll(func(f *flag.Flag) {
		if b.flags.Lookup(f.Name) != nil || f.Name == "help" {
			err = fmt.Errorf("an extension cannot declare --%s, which the binary has already", f.Name)
		}
	})
	return err
}

// showing picks these flags, and those of extensions.
func (b *Binary) showing(names ...string) func(*pflag.Flag) bool {
	return func(f *pflag.Flag) bool { return slices.Contains(names, f.Name) || b.AddedFlags.Lookup(f.Name) != nil }
}

// starting completes the settings before a command runs. A worker stops there:
// whatever the command, all that it needs is the same plugins.
func (b *Binary) starting(command Command, newLog func() (slog.Handler, error)) Command {
	run := command.Run
	command.Run = func(ctx context.Context, args []string) error {
		if err := setFromEnvironment(b.flags); err != nil {
			return err
		}
		if b.Worker {
			return b.Server.Load(WithLog(ctx, slog.DiscardHandler))
		}
		log, err := newLog()
		if err != nil {
			return err
		}
		return run(WithLog(ctx, log), args)
	}
	return command
}

// setFromEnvironment gives each flag that was not passed its variable's value.
func setFromEnvironment(flags *pflag.FlagSet) (err error) {
	flags.VisitAll(func(f *pflag.Flag) {
		variable := flagVariablePrefix + strings.ToUpper(strings.ReplaceAll(f.Name, "-", "_"))
		if text := os.Getenv(variable); text != "" && !f.Changed && err == nil {
			if err = f.Value.Set(text); err != nil {
				err = Usagef("%s: %w", variable, err)
			}
		}
	})
	return err
}

func noLog() (slog.Handler, error) { return slog.DiscardHandler, nil }

func (b *Binary) serverLog() (slog.Handler, error) {
	level, err := parseLevel(b.logLevel)
	if err != nil {
		return nil, err
	}
	return structuredLog(b.Err, b.logFormat, level)
}

// localLog heeds only flags. The variables are meant for the server, which may be
// running in the same container.
func (b *Binary) localLog() (slog.Handler, error) {
	if !b.flags.Changed("loglevel") {
		b.logLevel = "warn"
	}
	if b.flags.Changed("logformat") {
		return b.serverLog()
	}
	level, err := parseLevel(b.logLevel)
	return b.humanLog(level), err
}

func (b *Binary) serveCommand() Command {
	return Command{
		Name: "serve",
		Help: `Answer Argo CD's repo server, until SIGTERM.

This is what runs when no command is given. Each flag can also be set by a variable:
` + flagVariablePrefix + ` and its name in capitals, with _ for -.`,
		Examples: []string{"serve --logformat text --socket-dir /tmp/plugins"},
		Shows:    func(*pflag.Flag) bool { return true },
		Run: func(ctx context.Context, args []string) error {
			if err := noArguments(args); err != nil {
				return err
			}
			if err := b.Server.Load(ctx); err != nil {
				return err
			}
			return b.Server.Serve(ctx)
		},
	}
}

func (b *Binary) openEngine(ctx context.Context, timings *Timings, use func(Backend) error) error {
	if err := b.Server.Load(ctx); err != nil {
		return err
	}
	return b.Server.WithEngine(timings.add, func(e *engine.Engine) error { return use(local{e}) })
}

// UserCacheDir returns the place for plugins' caches on a workstation. It is empty
// where there is none that can be written, as in most containers.
func UserCacheDir() string {
	base, err := os.UserCacheDir()
	dir := filepath.Join(base, "cmpkit", "plugins")
	if err != nil || os.MkdirAll(dir, 0o700) != nil {
		return ""
	}
	return dir
}
