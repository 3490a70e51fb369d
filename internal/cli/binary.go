package cli

import (
	"context"
	"flag"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"github.com/cmpkit/cmpkit/internal/cli/cmdline"
	"github.com/cmpkit/cmpkit/internal/cli/standin"
)

// flagVariablePrefix is the stock sidecar's.
const flagVariablePrefix = "ARGOCD_CMP_SERVER_"

// A Server is the cmp.Server behind a binary. Each context carries the logger.
type Server interface {
	// Load finds the plugins, and comes before the other methods. In a worker it
	// does not return.
	Load(ctx context.Context) error
	Serve(ctx context.Context) error
	// Sockets returns their paths.
	Sockets() ([]string, error)
	// WithBackend runs the plugins for a local command, and times their phases.
	WithBackend(timings *standin.Timings, use func(Backend) error) error
}

// A Binary is a program built on cmp.Main.
type Binary struct {
	cmdline.Console
	Name   string
	Server Server
	// ServerFlags declares the flags that set the server's fields.
	ServerFlags func(*pflag.FlagSet)
	// AddedFlags and AddedCommands are those of extensions.
	AddedFlags    *flag.FlagSet
	AddedCommands []cmdline.Command
	// BundledCommands are those of our own extensions.
	BundledCommands []cmdline.Command
	// Worker means that a server started this process, with its own arguments.
	Worker bool

	flags               *pflag.FlagSet
	laterFlags          []*flag.Flag
	logFormat, logLevel string
}

// Run runs the command that the arguments name, and returns the exit status.
func (b *Binary) Run(ctx context.Context, args []string) int {
	b.flags = cmdline.NewFlagSet()
	b.flags.StringVar(&b.logFormat, "logformat", "json", "json or text")
	b.flags.StringVar(&b.logLevel, "loglevel", "info", "debug, info, warn or error")
	b.ServerFlags(b.flags)
	program := &cmdline.Program{
		Console: b.Console, Name: b.Name, Default: "serve", Yields: b.yields,
		Help:     b.Name + " is an Argo CD Config Management Plugin. With no command it serves.",
		Examples: []string{"render apps/web", "render --app application.yaml", "--logformat text --socket-dir /tmp/plugins"},
	}
	err := b.mergeFlags()
	if err == nil {
		program.Commands, err = b.commands()
	}
	if err != nil {
		return program.Report(ctx, nil, err)
	}
	program.Shared = b.flags
	return program.Run(ctx, args)
}

func (b *Binary) commands() ([]cmdline.Command, error) {
	commands := []cmdline.Command{b.starting(b.serveCommand(), b.serverLog)}
	target := Target{Open: b.openBackend}
	for _, command := range append(AppCommands(b.Console, target), pathsCommand(b.Console, target)) {
		command.Shows = b.showing("loglevel", "timeout", "cache-dir", "work-dir", "worker-memory", "max-packed", "max-unpacked", "max-entries", "max-reply", "strict-parameters",
			"sandbox", "sandbox-best-effort", "sandbox-read", "sandbox-write", "sandbox-variables", "sandbox-network", "sandbox-ports",
			"sandbox-worker-read", "sandbox-worker-write", "sandbox-worker-variables", "sandbox-worker-network", "sandbox-worker-ports")
		commands = append(commands, b.starting(command, b.localLog))
	}
	commands = append(commands, b.extending(b.BundledCommands)...)
	commands = append(commands, b.starting(b.healthCommand(), noLog), cmdline.VersionCommand(b.Console, b.Name))
	return mergeCommands(commands, b.extending(b.AddedCommands))
}

func (b *Binary) extending(added []cmdline.Command) (commands []cmdline.Command) {
	for _, command := range added {
		command.Shows = b.showing()
		commands = append(commands, b.starting(command, b.localLog))
	}
	return commands
}

// showing picks these flags, and those of extensions.
func (b *Binary) showing(names ...string) func(*pflag.Flag) bool {
	return func(f *pflag.Flag) bool { return slices.Contains(names, f.Name) || b.isAdded(f.Name) }
}

// starting completes the settings before a command runs. A worker stops there:
// whatever the command, all that it needs is the same plugins.
func (b *Binary) starting(command cmdline.Command, newLog func() (slog.Handler, error)) cmdline.Command {
	run := command.Run
	command.Run = func(ctx context.Context, args []string) error {
		ignored, err := setFromEnvironment(b.flags)
		if err != nil {
			return err
		}
		if b.Worker {
			return b.Server.Load(cmdline.WithLog(ctx, slog.DiscardHandler))
		}
		log, err := newLog()
		if err != nil {
			return err
		}
		for _, variable := range ignored {
			slog.New(log).Warn("a variable is malformed, so its default applies, as with the stock sidecar", "variable", variable, "value", os.Getenv(variable))
		}
		return run(cmdline.WithLog(ctx, log), args)
	}
	return command
}

// setFromEnvironment gives each flag that was not passed its variable's value. Where
// stock passes over a malformed one, so do we: it must not stop the repo server's pod.
func setFromEnvironment(flags *pflag.FlagSet) (ignored []string, err error) {
	flags.VisitAll(func(f *pflag.Flag) {
		variable := flagVariablePrefix + strings.ToUpper(strings.ReplaceAll(f.Name, "-", "_"))
		text := os.Getenv(variable)
		if text == "" || f.Changed || err != nil {
			return
		}
		malformed := f.Value.Set(text)
		ratio, _ := strconv.ParseFloat(text, 64)
		switch {
		case f.Name == "otlp-insecure" && malformed != nil, f.Name == "otlp-sample-ratio" && (malformed != nil || !(ratio >= 0 && ratio <= 1)):
			ignored, err = append(ignored, variable), f.Value.Set(f.DefValue)
		case malformed != nil:
			err = cmdline.Usagef("%s: %w", variable, malformed)
		}
	})
	return ignored, err
}

func noLog() (slog.Handler, error) { return slog.DiscardHandler, nil }

func (b *Binary) serverLog() (slog.Handler, error) {
	level, err := cmdline.ParseLevel(b.logLevel)
	if err != nil {
		return nil, err
	}
	return cmdline.StructuredLog(b.Err, b.logFormat, level)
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
	level, err := cmdline.ParseLevel(b.logLevel)
	return b.HumanLog(level), err
}

func (b *Binary) serveCommand() cmdline.Command {
	return cmdline.Command{
		Name: "serve",
		Help: `Answer Argo CD's repo server, until SIGTERM.

This is what runs when no command is given. Each flag can also be set by a variable:
` + flagVariablePrefix + ` and its name in capitals, with _ for -.`,
		Examples: []string{"serve --logformat text --socket-dir /tmp/plugins"},
		Shows:    func(*pflag.Flag) bool { return true },
		Run: func(ctx context.Context, args []string) error {
			if err := cmdline.NoArguments(args); err != nil {
				return err
			}
			if err := b.Server.Load(ctx); err != nil {
				return err
			}
			return b.Server.Serve(ctx)
		},
	}
}

func (b *Binary) openBackend(ctx context.Context, timings *standin.Timings, use func(Backend) error) error {
	if err := b.Server.Load(ctx); err != nil {
		return err
	}
	return b.Server.WithBackend(timings, use)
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
