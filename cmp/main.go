package cmp

import (
	"context"
	"errors"
	"flag"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/go-logr/logr"

	"github.com/cmpkit/cmpkit/internal/cli"
	"github.com/cmpkit/cmpkit/internal/engine"
	"github.com/cmpkit/cmpkit/internal/proc"
	"github.com/cmpkit/cmpkit/internal/sidecar"
)

// stopTimeout bounds each extension's clearing up.
const stopTimeout = 5 * time.Second

// Main is the whole of a plugin binary's main function, and does not return.
// With no arguments it serves until SIGTERM. Its commands render, discover and
// params run the plugins on a directory; health and version are for operators.
// As a container's process 1 it also reaps orphans.
//
// Plugins are matched in the order of the parts.
func Main(parts ...Part) {
	runAskpassRole()
	if os.Getpid() == 1 {
		status, err := proc.RunAsInit()
		if err != nil {
			exitRole(err)
		}
		os.Exit(status)
	}
	proc.TuneCollector()
	os.Exit(newBinary(parts).Run(cli.UntilSignal(), os.Args[1:]))
}

func newBinary(parts []Part) *cli.Binary {
	main := new(mainServer)
	name := filepath.Base(os.Args[0])
	binary := &cli.Binary{
		Console: cli.Standard(), Name: strings.TrimSuffix(name, ".exe"), Worker: name == engine.WorkerName,
		Server: main, ServerFlags: main.server.declareFlags, AddedFlags: flag.NewFlagSet("", flag.ContinueOnError),
	}
	for _, part := range parts {
		extension := part.extension()
		main.extensions = append(main.extensions, extension)
		if extension.Flags != nil {
			extension.Flags(binary.AddedFlags)
		}
		for _, sub := range extension.Subcommands {
			binary.AddedCommands = append(binary.AddedCommands, cli.Command{
				Name: sub.Name, Args: sub.Args, Help: sub.Help,
				Run: func(ctx context.Context, args []string) error { return sub.Run(ctx, args, binary.Out) },
			})
		}
	}
	return binary
}

// A mainServer is the command line's way to a [Server].
type mainServer struct {
	server     Server
	extensions []Extension
}

func (m *mainServer) Load(ctx context.Context) error {
	m.server.Log = logr.FromContextOrDiscard(ctx)
	for _, extension := range m.extensions {
		if extension.Plugins == nil {
			continue
		}
		plugins, err := extension.Plugins(ctx)
		if err != nil {
			return err
		}
		m.server.Plugins = append(m.server.Plugins, plugins...)
	}
	RunRole(m.server.Plugins...)
	return nil
}

func (m *mainServer) Serve(ctx context.Context) (err error) {
	for _, extension := range m.extensions {
		if extension.Start == nil {
			continue
		}
		stop, startErr := extension.Start(ctx, &m.server)
		if startErr != nil {
			return startErr
		}
		if stop != nil {
			defer func() {
				ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), stopTimeout)
				defer cancel()
				err = errors.Join(err, stop(ctx))
			}()
		}
	}
	return m.server.Serve(ctx)
}

func (m *mainServer) Sockets() ([]sidecar.Socket, error) {
	plugins, err := enginePlugins(m.server.Plugins)
	if err != nil {
		return nil, err
	}
	return m.server.sidecarConfig().Sockets(plugins)
}

func (m *mainServer) WithEngine(tell func(engine.Phase), use func(*engine.Engine) error) error {
	// What a plugin prints must not end up among the manifests.
	os.Stdout = os.Stderr
	if m.server.CacheDir == "" {
		m.server.CacheDir = cli.UserCacheDir()
	}
	m.server.Observers = append(m.server.Observers, func(ctx context.Context, _ string) (context.Context, func(Report)) {
		return ctx, func(report Report) {
			for _, phase := range report.Phases {
				tell(engine.Phase(phase))
			}
		}
	})
	return m.server.withEngine(use)
}
