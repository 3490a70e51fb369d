// Package cmdline is the command framework: parsing, help, exit statuses, the
// console and its log.
package cmdline

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"

	"github.com/go-logr/logr"
	"github.com/spf13/pflag"
)

// A Program is a set of commands.
type Program struct {
	Console
	// Name is what the user typed to start it.
	Name     string
	Help     string
	Examples []string
	Commands []Command
	// Default names the command that runs when none is given.
	Default string
	// Shared flags are accepted before a command's name and after it.
	Shared *pflag.FlagSet
	// Yields, if set, picks the commands' own flags that give way to shared ones.
	Yields func(name string) bool
}

// A Command is one thing that a program does.
type Command struct {
	Name string
	// Args shows the arguments in the usage line.
	Args string
	// Help is a summary, then optionally a blank line and more.
	Help string
	// Examples leave out the program's name.
	Examples []string
	Flags    func(*pflag.FlagSet)
	// Shows picks the shared flags that its help lists.
	Shows func(*pflag.Flag) bool
	Run   func(ctx context.Context, args []string) error
}

// Run runs the command that the arguments name, and returns the exit status.
func (p *Program) Run(ctx context.Context, args []string) int {
	command, args, err := p.parse(args)
	if errors.Is(err, pflag.ErrHelp) {
		p.writeHelp(p.Out, command)
		return 0
	}
	if err == nil {
		err = command.Run(WithLog(ctx, p.HumanLog(slog.LevelWarn)), args)
	}
	return p.Report(ctx, command, err)
}

// WithLog returns a context that carries a logger.
func WithLog(ctx context.Context, handler slog.Handler) context.Context {
	return logr.NewContextWithSlogLogger(ctx, slog.New(handler))
}

// Logger returns the logger that WithLog put in a context.
func Logger(ctx context.Context) *slog.Logger { return logr.FromContextAsSlogLogger(ctx) }

// parse returns a nil command if it did not get as far as one.
func (p *Program) parse(args []string) (*Command, []string, error) {
	leading := p.flagsOf(nil)
	leading.SetInterspersed(false)
	if err := leading.Parse(args); err != nil {
		if len(args) == 1 && args[0] == "--version" {
			return p.parse([]string{"version"})
		}
		return nil, nil, asUsage(err)
	}
	name, args := p.Default, leading.Args()
	if len(args) > 0 {
		name, args = args[0], args[1:]
	}
	switch name {
	case "":
		return nil, nil, &Exit{Status: StatusUsage, Err: errNoCommand}
	case "help":
		return p.parse(append(slices.Clone(args[:min(1, len(args))]), "--help"))
	}
	at := slices.IndexFunc(p.Commands, func(c Command) bool { return c.Name == name })
	if at < 0 {
		return nil, nil, Usagef("unknown command %q", name)
	}
	command := &p.Commands[at]
	flags := p.flagsOf(command)
	if err := flags.Parse(args); err != nil {
		return command, nil, asUsage(err)
	}
	return command, flags.Args(), nil
}

var errNoCommand = errors.New("a command is needed")

func asUsage(err error) error { return &Exit{Status: StatusUsage, Err: err} }

func (p *Program) flagsOf(command *Command) *pflag.FlagSet {
	flags := p.ownFlags(command)
	flags.AddFlagSet(p.Shared)
	return flags
}

func (p *Program) ownFlags(command *Command) *pflag.FlagSet {
	flags := NewFlagSet()
	if command != nil && command.Flags != nil {
		command.Flags(flags)
	}
	if p.Yields == nil {
		return flags
	}
	return Without(flags, p.Yields)
}

// Without returns a set that lacks some of another's flags.
func Without(flags *pflag.FlagSet, drop func(name string) bool) *pflag.FlagSet {
	kept := NewFlagSet()
	flags.VisitAll(func(f *pflag.Flag) {
		if !drop(f.Name) {
			kept.AddFlag(f)
		}
	})
	return kept
}

// NewFlagSet returns an empty set that prints nothing.
func NewFlagSet() *pflag.FlagSet {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.Usage, flags.SortFlags = func() {}, false
	return flags
}

// Report shows a command's error, and returns the exit status.
func (p *Program) Report(ctx context.Context, command *Command, err error) int {
	switch {
	case err == nil:
		return 0
	case errors.Is(err, errNoCommand):
		p.writeHelp(p.Err, nil)
		return StatusUsage
	case ctx.Err() != nil && (command == nil || command.Name != p.Default):
		fmt.Fprintf(p.Err, "%s: interrupted\n", p.Name)
		return StatusInterrupted
	}
	if message := err.Error(); message != "" {
		fmt.Fprintf(p.Err, "%s: %s\n", p.Name, Printable(message))
	}
	if exit, ok := errors.AsType[*Exit](err); ok && exit.Status == StatusUsage && !exit.NoHint {
		fmt.Fprintf(p.Err, "Run \"%s --help\" for usage.\n", p.invocation(command))
	}
	return StatusOf(err)
}
