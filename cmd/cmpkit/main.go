// Command cmpkit is the tool for authors and operators of Argo CD Config
// Management Plugins.
//
//	cmpkit new NAME                    write a plugin module
//	cmpkit render --socket PATH DIR    ask a running plugin server; also discover and params
//	cmpkit diff LEFT RIGHT DIR         compare what two plugins render
//	cmpkit doctor DIR                  weigh a repository's upload, and check its Applications
package main

import (
	"os"
	"slices"

	"github.com/cmpkit/cmpkit/internal/cli/cmdline"
)

func main() { os.Exit(newProgram(cmdline.Standard()).Run(cmdline.UntilSignal(), os.Args[1:])) }

func newProgram(console cmdline.Console) *cmdline.Program {
	return &cmdline.Program{
		Console: console, Name: "cmpkit",
		Help: "cmpkit is the tool for authors and operators of Argo CD Config Management Plugins.",
		Examples: []string{
			"new greeter --sdk ~/src/cmpkit",
			"render --socket /tmp/plugins apps/web",
			"diff plugin.yaml ./greeter apps/web",
			"doctor apps/web",
		},
		Commands: slices.Concat(
			[]cmdline.Command{newCommand(console)},
			socketCommands(console),
			[]cmdline.Command{diffCommand(console), doctorCommand(console), cmdline.VersionCommand(console, "cmpkit")},
		),
	}
}
