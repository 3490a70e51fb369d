package cli

import (
	"flag"
	"fmt"
	"slices"
	"strings"

	"github.com/cmpkit/cmpkit/internal/cli/cmdline"
)

// The names of the first release, built in or bundled. No working program has one
// of its own by these names. Any other name that we take may be a program's
// already, and then yields to it. So these lists never grow.
var (
	firstCommands = strings.Fields("help serve render discover params health version validate")
	firstFlags    = strings.Fields(`help logformat loglevel socket-dir router-name socket-per-plugin fail-open work-dir cache-dir
		max-cache git-credential-hosts max-packed max-unpacked max-entries max-reply archive-memory concurrency workers
		worker-memory timeout stall-timeout shutdown-timeout
		config-dir-path apply-defaults fail-on-empty use-exec-timeout
		metrics-address otlp-address otlp-insecure otlp-headers otlp-attrs otlp-sample-ratio`)
	firstCommandFlags = strings.Fields(`output timings plugin param env app source checkout argocd-namespace name namespace project
		repo-url target-revision revision kube-version kube-api-versions repo-root exclude generate-paths include-git`)
)

// AddBundledFlags adds the flags of one of our own extensions.
func (b *Binary) AddBundledFlags(declare func(*flag.FlagSet)) {
	declared := flag.NewFlagSet("", flag.ContinueOnError)
	declare(declared)
	for f := range each(declared) {
		if slices.Contains(firstFlags, f.Name) {
			b.AddedFlags.Var(f.Value, f.Name, f.Usage)
		} else {
			b.laterFlags = append(b.laterFlags, f)
		}
	}
}

func each(flags *flag.FlagSet) func(func(*flag.Flag) bool) {
	var all []*flag.Flag
	flags.VisitAll(func(f *flag.Flag) { all = append(all, f) })
	return slices.Values(all)
}

// mergeFlags gives the binary the extensions' flags beside the built-in ones.
func (b *Binary) mergeFlags() error {
	for _, f := range b.laterFlags {
		if b.AddedFlags.Lookup(f.Name) == nil {
			b.AddedFlags.Var(f.Value, f.Name, f.Usage)
		}
	}
	for f := range each(b.AddedFlags) {
		if f.Name == "help" || b.flags.Lookup(f.Name) != nil && slices.Contains(firstFlags, f.Name) {
			return fmt.Errorf("an extension cannot declare --%s, which the binary has already", f.Name)
		}
	}
	b.flags = cmdline.Without(b.flags, b.isAdded)
	b.flags.AddGoFlagSet(b.AddedFlags)
	return nil
}

func (b *Binary) isAdded(name string) bool { return b.AddedFlags.Lookup(name) != nil }

// yields reports whether a command's own flag gives way to an extension's.
func (b *Binary) yields(name string) bool {
	return b.isAdded(name) && !slices.Contains(firstCommandFlags, name)
}

// mergeCommands adds the extensions' commands to ours, which are built in or bundled.
func mergeCommands(ours, added []cmdline.Command) ([]cmdline.Command, error) {
	all := slices.DeleteFunc(ours, func(own cmdline.Command) bool {
		return !slices.Contains(firstCommands, own.Name) && slices.ContainsFunc(added, func(c cmdline.Command) bool { return c.Name == own.Name })
	})
	all = append(all, added...)
	taken := map[string]bool{"": true, "help": true}
	for _, command := range all {
		if taken[command.Name] {
			return nil, fmt.Errorf("an extension's subcommand cannot be called %q", command.Name)
		}
		taken[command.Name] = true
	}
	return all, nil
}
