package cmdline

import (
	"context"
	"fmt"
	"strings"

	"github.com/cmpkit/cmpkit/internal/buildinfo"
)

// VersionCommand describes the build.
func VersionCommand(console Console, program string) Command {
	return Command{
		Name:     "version",
		Help:     "Print the version of this binary, and of the SDK in it.",
		Examples: []string{"version"},
		Run: func(_ context.Context, args []string) error {
			if err := NoArguments(args); err != nil {
				return err
			}
			build := buildinfo.Read()
			facts := []string{build.GetExtraBuildInfo(), build.GetGoVersion(), build.GetPlatform()}
			if commit := build.GetGitCommit(); commit != "" {
				facts = append(facts, strings.TrimSpace(fmt.Sprintf("commit %.12s %s", commit, build.GetGitTreeState())))
			}
			_, err := fmt.Fprintf(console.Out, "%s %s (%s)\n", program, build.GetVersion(), strings.Join(facts, ", "))
			return err
		},
	}
}
