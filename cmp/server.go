package cmp

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"

	"github.com/cmpkit/cmpkit/internal/engine"
	"github.com/cmpkit/cmpkit/internal/sidecar"
	"github.com/cmpkit/cmpkit/stream"
)

// A Server serves plugins to Argo CD's repo server. Only Plugins is required. It
// touches no signal, flag or global state; its fields must not change while it
// is in use.
//
// Each plugin gets a socket of its own, which offers no discovery. One more, the
// router, does discovery for them all, so that the repo server uploads a
// repository once and not once for each plugin.
type Server struct {
	// Plugins are matched in this order.
	Plugins []Definition
	// Log gets a line for each request. The zero value discards them.
	Log logr.Logger
	// Observers hear of each request.
	Observers []Observer

	// SocketDir must exist. Empty means ARGOCD_PLUGINSOCKFILEPATH, else
	// /home/argocd/cmp-server/plugins.
	SocketDir string
	// RouterName sets the router's place among other sidecars, which Argo CD tries
	// in name order. Empty means the first discovering plugin's ID plus ".auto".
	RouterName string
	// SocketPerPlugin restores the stock layout: no router, and discovery on each
	// plugin's own socket.
	SocketPerPlugin bool
	// FailOpen lets Argo CD render an app without a plugin when a match cannot be
	// decided, as the stock sidecar does. That can apply files that were meant to
	// be decrypted or templated. By default such an app fails with the cause.
	FailOpen bool

	// WorkDir takes a directory for temporary files. Empty means
	// ARGOCD_CMP_WORKDIR, else the system's temporary directory.
	WorkDir string
	// CacheDir holds each [Request.CacheDir]. Empty means a directory in WorkDir.
	CacheDir string
	// MaxCache bounds CacheDir, in bytes. Each minute, past it, the caches that
	// have been unused for longest are deleted. Zero means 1 GiB.
	MaxCache int64
	// GitCredentialHosts may be given an app's git credentials, besides the host of
	// its own repository. An entry is host[:port] for HTTPS, or scheme://host[:port].
	GitCredentialHosts []string

	// Limits bound each upload.
	Limits stream.Limits
	// MaxReply bounds a render's manifests, in bytes. Zero means
	// ARGOCD_GRPC_MAX_SIZE_MB, else 100 MiB.
	MaxReply int64
	// ArchiveMemory is the budget in bytes for all uploaded repositories; the rest
	// goes to WorkDir. Zero means 256 MiB, or a quarter of the container's memory
	// limit if that is less. Negative means none.
	ArchiveMemory int64
	// Concurrency bounds the renders that run at once, and separately the matches.
	// Others wait their turn. Zero means four for each CPU, and at least 16.
	Concurrency int
	// Workers is the number of processes for isolated plugins, and WorkerMemory the
	// bytes that each may use with its children. Zero means one for each CPU, at
	// least four, of 1 GiB; or what fits in half the container's memory limit.
	Workers      int
	WorkerMemory int64

	// Timeout bounds a request. Zero leaves only Argo CD's deadline.
	Timeout time.Duration
	// StallTimeout is how long an upload may stand still. Zero means a minute.
	StallTimeout time.Duration
	// ShutdownTimeout bounds the wait for requests in flight. Zero means 90 seconds.
	ShutdownTimeout time.Duration

	serving atomic.Pointer[engine.Engine]
	ready   atomic.Bool
}

// Serve answers until ctx ends. Then it finishes the requests in flight, removes
// its sockets and files, and returns nil. It replaces stale sockets, and fails if
// another server is listening on one.
func (s *Server) Serve(ctx context.Context) error {
	return s.withEngine(func(e *engine.Engine) error {
		if !s.serving.CompareAndSwap(nil, e) {
			return errors.New("the server is already serving")
		}
		defer s.serving.Store(nil)
		return sidecar.Serve(ctx, e, s.sidecarConfig())
	})
}

func (s *Server) withEngine(use func(*engine.Engine) error) error {
	plugins, err := enginePlugins(s.Plugins)
	if err != nil {
		return err
	}
	e, err := engine.New(engine.Config{
		Plugins: plugins, Log: s.logger(), Observe: s.observe, HasRoles: rolesHandled.Load(),
		WorkDir: s.WorkDir, CacheDir: s.CacheDir, MaxCache: s.MaxCache, GitHosts: s.GitCredentialHosts,
		Limits: s.Limits, MaxReply: s.MaxReply, Memory: s.ArchiveMemory, Timeout: s.Timeout,
		Concurrency: s.Concurrency, Workers: s.Workers, WorkerMemory: s.WorkerMemory,
	})
	if err != nil {
		return err
	}
	defer func() {
		if err := e.Close(); err != nil {
			s.Log.Error(err, "could not delete the work directory")
		}
	}()
	return use(e)
}

func (s *Server) sidecarConfig() sidecar.Config {
	return sidecar.Config{
		Log: s.logger(), Ready: s.ready.Store,
		SocketDir: s.SocketDir, RouterName: s.RouterName, SocketPerPlugin: s.SocketPerPlugin, FailOpen: s.FailOpen,
		StallTimeout: s.StallTimeout, ShutdownTimeout: s.ShutdownTimeout,
	}
}

func (s *Server) logger() *slog.Logger {
	if s.Log.GetSink() == nil {
		return slog.New(slog.DiscardHandler)
	}
	return slog.New(logr.ToSlogHandler(s.Log))
}
