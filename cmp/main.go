package cmp

import (
	"context"
	"errors"
	"flag"
	"os"
	"path"
	"path/filepath"
	"reflect"
	"runtime"
	"strings"
	"time"

	"github.com/go-logr/logr"

	"github.com/cmpkit/cmpkit/internal/cli"
	"github.com/cmpkit/cmpkit/internal/cli/cmdline"
	"github.com/cmpkit/cmpkit/internal/cli/standin"
	"github.com/cmpkit/cmpkit/internal/proc"
	"github.com/cmpkit/cmpkit/internal/sandbox"
	"github.com/cmpkit/cmpkit/internal/worker"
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
		if err := sandbox.Hide(); err != nil {
			exitRole(err)
		}
		status, err := proc.RunAsInit()
		if err != nil {
			exitRole(err)
		}
		os.Exit(status)
	}
	proc.TuneCollector()
	binary := newBinary(parts)
	if !binary.Worker {
		proc.KeepSpareThread()
	}
	os.Exit(binary.Run(cmdline.UntilSignal(), os.Args[1:]))
}

func newBinary(parts []Part) *cli.Binary {
	main := new(mainServer)
	name := filepath.Base(os.Args[0])
	binary := &cli.Binary{
		Console: cmdline.Standard(), Name: strings.TrimSuffix(name, ".exe"), Worker: name == worker.Name,
		Server: main, ServerFlags: main.server.declareFlags, AddedFlags: flag.NewFlagSet("", flag.ContinueOnError),
	}
	for _, part := range parts {
		extension := part.extension()
		main.extensions = append(main.extensions, extension)
		if extension.Flags != nil && isBundled(extension.Flags) {
			binary.AddBundledFlags(extension.Flags)
		} else if extension.Flags != nil {
			extension.Flags(binary.AddedFlags)
		}
		for _, sub := range extension.Subcommands {
			commands := &binary.AddedCommands
			if isBundled(sub.Run) {
				commands = &binary.BundledCommands
			}
			*commands = append(*commands, cmdline.Command{
				Name: sub.Name, Args: sub.Args, Help: sub.Help,
				Run: func(ctx context.Context, args []string) error { return sub.Run(ctx, args, binary.Out) },
			})
		}
	}
	return binary
}

// isBundled reports whether a function is from a package that ships with this one.
func isBundled[F any](function F) bool {
	module := path.Dir(reflect.TypeFor[Server]().PkgPath())
	name, ours := strings.CutPrefix(runtime.FuncForPC(reflect.ValueOf(function).Pointer()).Name(), module+"/")
	return ours && !strings.HasPrefix(name, "internal/") && !strings.Contains(name, "_test.")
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
	busy := proc.ShrinkWhenIdle()
	m.server.Observers = append(m.server.Observers, func(ctx context.Context, _ string) (context.Context, func(Report)) {
		return ctx, func(Report) { busy() }
	})
	return m.server.Serve(ctx)
}

func (m *mainServer) Sockets() ([]string, error) {
	plugins, err := loadPlugins(m.server.Plugins)
	if err != nil {
		return nil, err
	}
	addresses, err := m.server.addresses(plugins)
	var paths []string
	for _, a := range addresses {
		paths = append(paths, a.path)
	}
	return paths, err
}

func (m *mainServer) WithBackend(timings *standin.Timings, use func(cli.Backend) error) error {
	// What a plugin prints must not end up among the manifests.
	os.Stdout = os.Stderr
	if m.server.CacheDir == "" {
		m.server.CacheDir = cli.UserCacheDir()
	}
	m.server.Observers = append(m.server.Observers, func(ctx context.Context, _ string) (context.Context, func(Report)) {
		return ctx, func(report Report) {
			for _, phase := range report.Phases {
				timings.Add(phase.Name, phase.Duration)
			}
		}
	})
	return m.server.withPipeline(func(p *pipeline) error { return use(backend{p}) })
}
