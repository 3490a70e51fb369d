package cmp

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/go-logr/logr"
	"github.com/spf13/pflag"

	"github.com/cmpkit/cmpkit/internal/proc"
)

// Main is the whole of a plugin binary's main function, and does not return.
// With no arguments it serves until SIGTERM; "render DIR" prints an app's
// manifests. As a container's process 1 it also reaps orphans.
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
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	// A second signal ends the program at once.
	context.AfterFunc(ctx, stop)
	exitRole(runMain(ctx, parts))
}

func runMain(ctx context.Context, parts []Part) (err error) {
	server := new(Server)
	flags := pflag.NewFlagSet(filepath.Base(os.Args[0]), pflag.ExitOnError)
	server.declareFlags(flags)
	format := flags.String("logformat", "json", "json or text")
	level := flags.String("loglevel", "info", "debug, info, warn or error")
	added := flag.NewFlagSet("", flag.ContinueOnError)
	for _, part := range parts {
		if declare := part.extension().Flags; declare != nil {
			declare(added)
		}
	}
	flags.AddGoFlagSet(added)
	if err := errors.Join(flags.Parse(os.Args[1:]), setFromEnvironment(flags)); err != nil {
		return err
	}
	if server.Log, err = newLogger(os.Stderr, *format, *level); err != nil {
		return err
	}
	ctx = logr.NewContext(ctx, server.Log)
	for _, part := range parts {
		for _, command := range part.extension().Subcommands {
			if command.Name == flags.Arg(0) {
				return command.Run(ctx, flags.Args()[1:], os.Stdout)
			}
		}
	}
	for _, part := range parts {
		if load := part.extension().Plugins; load != nil {
			plugins, err := load(ctx)
			if err != nil {
				return err
			}
			server.Plugins = append(server.Plugins, plugins...)
		}
	}
	RunRole(server.Plugins...)
	switch {
	case flags.NArg() == 0:
		return serve(ctx, server, parts)
	case flags.NArg() == 2 && flags.Arg(0) == "render":
		manifests, err := server.Render(ctx, Source{Repo: os.DirFS(flags.Arg(1)), App: App{Name: filepath.Base(flags.Arg(1)), Namespace: "default"}})
		if err != nil {
			return err
		}
		text, err := manifests.YAML()
		_, _ = os.Stdout.Write(text)
		return err
	default:
		return fmt.Errorf("unknown command %q", flags.Args())
	}
}

func serve(ctx context.Context, server *Server, parts []Part) (err error) {
	for _, part := range parts {
		start := part.extension().Start
		if start == nil {
			continue
		}
		stop, startErr := start(ctx, server)
		if startErr != nil {
			return startErr
		}
		if stop != nil {
			defer func() {
				ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
				defer cancel()
				err = errors.Join(err, stop(ctx))
			}()
		}
	}
	return server.Serve(ctx)
}
