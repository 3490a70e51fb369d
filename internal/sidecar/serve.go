package sidecar

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"net"
	"os"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/keepalive"

	"github.com/cmpkit/cmpkit/internal/buildinfo"
	"github.com/cmpkit/cmpkit/internal/engine"
	"github.com/cmpkit/cmpkit/internal/units"
	"github.com/cmpkit/cmpkit/internal/wire"
)

// The defaults of Config's durations.
const (
	DefaultStallTimeout    = time.Minute
	DefaultShutdownTimeout = 90 * time.Second
)

const (
	socketPoll = 250 * time.Millisecond
	// window bounds what gRPC buffers of each upload, outside the memory budget.
	// Argo CD's small chunks take four times their size there.
	window = 256 * units.KiB
)

// An endpoint is a socket that is being served.
type endpoint struct {
	Socket
	grpc     *grpc.Server
	listener *listener
	missing  bool
}

type server struct {
	Config
	endpoints     []*endpoint
	health        *health.Server
	conversations conversations
	accepting     sync.WaitGroup
	failed        chan error
}

// Serve answers until ctx ends, finishes the requests in flight, and removes
// the sockets.
func Serve(ctx context.Context, e *engine.Engine, config Config) error {
	config.StallTimeout = cmp.Or(config.StallTimeout, DefaultStallTimeout)
	config.ShutdownTimeout = cmp.Or(config.ShutdownTimeout, DefaultShutdownTimeout)
	if min(config.StallTimeout, config.ShutdownTimeout) < 0 {
		return errors.New("a timeout is negative; zero means the default")
	}
	s := &server{Config: config, health: health.NewServer(), failed: make(chan error, 1)}
	defer s.stop()
	if err := s.start(e); err != nil {
		return err
	}
	s.Ready(true)
	err := s.keepSockets(ctx)
	s.Ready(false)
	s.drain(context.WithoutCancel(ctx))
	return err
}

func (s *server) start(e *engine.Engine) error {
	sockets, err := s.Sockets(e.Config().Plugins)
	if err != nil {
		return err
	}
	options, err := grpcOptions(e.Config().MaxReply)
	if err != nil {
		return err
	}
	// All or nothing: a router that came and went could claim apps in between.
	for _, socket := range sockets {
		if err := checkReplaceable(socket.Path); err != nil {
			return err
		}
	}
	if err := e.Warm(); err != nil {
		return err
	}
	for _, socket := range sockets {
		point := &endpoint{Socket: socket, grpc: grpc.NewServer(options...)}
		s.endpoints = append(s.endpoints, point)
		wire.RegisterPlugin(point.grpc, &service{Socket: socket, engine: e, config: s.Config})
		wire.RegisterVersion(point.grpc, buildinfo.Read())
		grpc_health_v1.RegisterHealthServer(point.grpc, s.health)
		wire.RegisterReflection(point.grpc)
		if err := s.open(point); err != nil {
			return err
		}
		if socket.plugin == nil {
			s.Log.Info("serving discovery; Applications do not name this socket", "socket", socket.Path)
		} else {
			s.Log.Info("serving plugin; Applications name it in spec.source.plugin.name", "name", socket.Name, "socket", socket.Path)
		}
	}
	return nil
}

func grpcOptions(maxMessage int64) ([]grpc.ServerOption, error) {
	// The repo server pings at twice this, and gRPC's default would hang up on it.
	const keepAliveVariable = "ARGOCD_GRPC_KEEP_ALIVE_MIN"
	minPing, err := time.ParseDuration(cmp.Or(os.Getenv(keepAliveVariable), "10s"))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", keepAliveVariable, err)
	}
	return []grpc.ServerOption{
		grpc.MaxRecvMsgSize(int(min(max(maxMessage, 4*units.MiB), math.MaxInt32))),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: minPing, PermitWithoutStream: true}),
		grpc.StaticStreamWindowSize(window), grpc.StaticConnWindowSize(window),
		grpc.WaitForHandlers(true),
	}, nil
}

func (s *server) open(point *endpoint) error {
	l, err := listen(point.Path)
	if err != nil {
		return err
	}
	if point.listener != nil {
		_ = point.listener.Close()
	}
	point.listener = l
	s.accepting.Go(func() {
		err := point.grpc.Serve(trackingListener{l, &s.conversations})
		if err != nil && !errors.Is(err, net.ErrClosed) && !errors.Is(err, grpc.ErrServerStopped) {
			select {
			case s.failed <- fmt.Errorf("accepting on %s: %w", point.Path, err):
			default:
			}
		}
	})
	return nil
}

// keepSockets puts back any socket that is deleted, since without it the repo
// server would quietly render apps as plain YAML.
func (s *server) keepSockets(ctx context.Context) error {
	ticker := time.NewTicker(socketPoll)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return nil
		case err := <-s.failed:
			return err
		case <-ticker.C:
		}
		complete := true
		for _, point := range s.endpoints {
			if !point.listener.isInPlace() {
				s.restore(point)
			}
			complete = complete && !point.missing
		}
		s.Ready(complete)
	}
}

func (s *server) restore(point *endpoint) {
	err := s.open(point)
	if err == nil {
		s.Log.Warn("the socket was deleted, and is back", "socket", point.Path)
	} else if !point.missing {
		s.Log.Error("the socket was deleted, and cannot be put back yet", "socket", point.Path, "error", err)
	}
	point.missing = err != nil
}

// drain waits for whole conversations, not single calls: a render that has been
// matched still has to be generated.
func (s *server) drain(ctx context.Context) {
	s.Log.Info("shutting down once the requests in flight have finished")
	s.health.Shutdown()
	ctx, cancel := context.WithTimeout(ctx, s.ShutdownTimeout)
	defer cancel()
	// New callers are served meanwhile; a refusal would read as "no plugin".
	s.conversations.await(ctx)
	for _, point := range s.endpoints {
		_ = point.listener.Close()
	}
	s.accepting.Wait()
	s.conversations.await(ctx)

	// This flushes the last replies. A health watcher could hold it up for ever.
	ctx, cancel = context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	var stopping sync.WaitGroup
	for _, point := range s.endpoints {
		stopping.Go(func() {
			defer context.AfterFunc(ctx, point.grpc.Stop)()
			point.grpc.GracefulStop()
		})
	}
	stopping.Wait()
}

func (s *server) stop() {
	for _, point := range s.endpoints {
		point.grpc.Stop()
		if point.listener != nil {
			_ = point.listener.Close()
			point.listener.remove()
		}
	}
	s.accepting.Wait()
}
