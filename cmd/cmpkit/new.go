package main

import (
	"cmp"
	"context"
	"fmt"

	"github.com/spf13/pflag"

	"github.com/cmpkit/cmpkit/cmd/cmpkit/internal/scaffold"
	"github.com/cmpkit/cmpkit/internal/cli/cmdline"
)

func newCommand(console cmdline.Console) cmdline.Command {
	var module scaffold.Module
	var sdk string
	return cmdline.Command{
		Name: "new", Args: "NAME",
		Help: `Write a module with a working plugin.

It has a typed parameter, tests with a golden file, a sample app, a Dockerfile, and a
Kustomize component that adds the sidecar. Go must be installed.

With --template helm, it is a pipe of Helm, Kustomize and a stage of your own.

cmpkit is not a published module, so --sdk says where it is. If this program came from
"go install", the default is the version that was installed.

Exit status: 0 done, 1 failed, 2 a mistake in the command line.`,
		Examples: []string{
			"new greeter --sdk ~/src/cmpkit",
			"new platform --sdk ~/src/cmpkit --template helm",
			"new greeter --sdk https://git.example.com/cmpkit.git --module example.com/team/greeter",
		},
		Flags: func(flags *pflag.FlagSet) {
			flags.StringVar(&sdk, "sdk", "", "`location` of cmpkit: a clone's directory, or a git URL")
			flags.StringVar(&module.Template, "template", "basic", "`name` of what to start from: basic or helm")
			flags.StringVar(&module.Path, "module", "", "the module's `path` (default: example.com/NAME)")
			flags.StringVar(&module.Dir, "dir", "", "`directory` to write, which must be new or empty (default: NAME)")
		},
		Run: func(ctx context.Context, args []string) (err error) {
			if len(args) != 1 {
				return cmdline.Usagef("give the plugin's name")
			}
			module.Name = args[0]
			module.Path, module.Dir = cmp.Or(module.Path, "example.com/"+module.Name), cmp.Or(module.Dir, module.Name)
			if err := module.Check(); err != nil {
				return cmdline.Usagef("%w", err)
			}
			if module.SDK, err = scaffold.FindSDK(sdk); err != nil {
				return cmdline.Usagef("%w", err)
			}
			stop := console.Progress(func() string { return "Fetching dependencies..." })
			err = module.Write(ctx)
			stop()
			if err != nil {
				return err
			}
			_, err = fmt.Fprintf(console.Out, "Wrote the plugin %s-v1 in %s. There, try:\n\n  go test ./...\n  go run . render sample\n", module.Name, module.Dir)
			return err
		},
	}
}
