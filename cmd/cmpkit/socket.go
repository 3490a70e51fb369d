package main

import (
	"context"
	"os"
	"time"

	"github.com/spf13/pflag"

	"github.com/cmpkit/cmpkit/internal/cli"
	"github.com/cmpkit/cmpkit/internal/cli/cmdline"
	"github.com/cmpkit/cmpkit/internal/cli/standin"
	"github.com/cmpkit/cmpkit/internal/socket"
)

// socketCommands are a plugin binary's render, discover and params, for a server
// that is already running.
func socketCommands(console cmdline.Console) []cmdline.Command {
	var sockets standin.Sockets
	return cli.AppCommands(console, cli.Target{
		Example: "--socket /tmp/plugins",
		Flags: func(flags *pflag.FlagSet) {
			flags.StringVar(&sockets.Path, "socket", "", "`path` of a plugin server's socket, or of a directory of them (default $"+socket.DirVariable+")")
			declareTimeout(flags, &sockets.Timeout)
		},
		Open: func(_ context.Context, timings *standin.Timings, use func(cli.Backend) error) error {
			if sockets.Path == "" {
				sockets.Path = os.Getenv(socket.DirVariable)
			}
			if sockets.Path == "" {
				return cmdline.Usagef("--socket must name a running plugin server; with no server, use the plugin binary's own command")
			}
			sockets.Timings = timings
			return use(sockets)
		},
	})
}

func declareTimeout(flags *pflag.FlagSet, timeout *time.Duration) {
	flags.DurationVar(timeout, "timeout", time.Minute, "deadline of each request, as Argo CD has one; 0 for none")
}
