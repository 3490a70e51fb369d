package cmdline

import (
	"fmt"
	"io"
	"strings"

	"github.com/spf13/pflag"
)

const helpWidth = 100

func (p *Program) writeHelp(to io.Writer, command *Command) {
	if command == nil {
		p.writeOverview(to)
		return
	}
	fmt.Fprintf(to, "%s\n\nUsage:\n  %s\n", command.Help, strings.TrimSpace(p.invocation(command)+" [flags] "+command.Args))
	p.writeExamples(to, command.Examples)
	flags := p.ownFlags(command)
	p.addShown(flags, command)
	writeFlags(to, "Flags", flags)
}

func (p *Program) writeOverview(to io.Writer) {
	fmt.Fprintf(to, "%s\n\nUsage:\n  %s COMMAND [flags]\n\nCommands:\n", p.Help, p.Name)
	flags := NewFlagSet()
	for _, command := range p.Commands {
		summary, _, _ := strings.Cut(command.Help, "\n")
		fmt.Fprintf(to, "  %-9s %s\n", command.Name, summary)
		if command.Name == p.Default {
			p.addShown(flags, &command)
		}
	}
	p.writeExamples(to, p.Examples)
	writeFlags(to, "Flags of "+p.Default, flags)
	fmt.Fprintf(to, "\nRun \"%s COMMAND --help\" for a command's flags and exit statuses.\n", p.Name)
}

func (p *Program) addShown(flags *pflag.FlagSet, command *Command) {
	if command.Shows == nil {
		return
	}
	p.Shared.VisitAll(func(f *pflag.Flag) {
		if command.Shows(f) && flags.Lookup(f.Name) == nil {
			flags.AddFlag(f)
		}
	})
}

func (p *Program) writeExamples(to io.Writer, examples []string) {
	if len(examples) > 0 {
		fmt.Fprintln(to, "\nExamples:")
	}
	for _, example := range examples {
		fmt.Fprintln(to, " ", p.Name, example)
	}
}

func writeFlags(to io.Writer, title string, flags *pflag.FlagSet) {
	if flags.HasFlags() {
		const switchValues = "[=true|false]"
		usages := strings.ReplaceAll(flags.FlagUsagesWrapped(helpWidth), switchValues, strings.Repeat(" ", len(switchValues)))
		fmt.Fprintf(to, "\n%s:\n%s", title, usages)
	}
}

func (p *Program) invocation(command *Command) string {
	if command == nil {
		return p.Name
	}
	return p.Name + " " + command.Name
}
