package sidecar

import (
	"context"
	"io"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/cmpkit/cmpkit/internal/engine"
	"github.com/cmpkit/cmpkit/internal/units"
	"github.com/cmpkit/cmpkit/internal/wire"
)

// maxMessage bounds an error's text, which travels in a header and ends up in
// the Application's status.
const maxMessage = 16 * units.KiB

// A service answers on one socket.
type service struct {
	Socket
	engine *engine.Engine
	config Config
}

var _ wire.PluginServer = (*service)(nil)

func (s *service) Check(ctx context.Context) (*wire.CheckPluginConfigurationResponse, error) {
	c, leave := join(ctx)
	defer leave()
	plugin := s.plugin
	if decision := c.decision.Load(); plugin == nil && decision != nil {
		plugin = decision.Winner
	}
	return &wire.CheckPluginConfigurationResponse{
		IsDiscoveryConfigured: s.candidates != nil,
		ProvideGitCreds:       plugin != nil && plugin.GitCredentials,
	}, nil
}

func (s *service) Match(ctx context.Context, upload *wire.Upload) (*wire.RepositoryResponse, error) {
	c, leave := join(ctx)
	defer leave()
	watched := s.watch(c, upload)
	if s.candidates == nil {
		// Only Argo CD 2.12 and older ask a socket that offers no discovery.
		if _, err := watched.Header(); err == nil {
			_, _ = io.Copy(io.Discard, watched)
		}
		return &wire.RepositoryResponse{}, nil
	}
	decision := s.engine.Match(ctx, watched, s.candidates)
	if decision.Err != nil && s.config.FailOpen {
		c.decision.Store(nil)
		return nil, toStatus(decision.Err)
	}
	// The repo server would discard an error here and render the app as plain
	// YAML. So we claim the app, and the next call gives the error.
	c.decision.Store(decision)
	return &wire.RepositoryResponse{IsSupported: decision.Winner != nil || decision.Err != nil, IsDiscoveryEnabled: true}, nil
}

func (s *service) Generate(ctx context.Context, upload *wire.Upload) (*wire.ManifestResponse, error) {
	c, leave := join(ctx)
	defer leave()
	manifests, err := s.engine.Generate(ctx, s.watch(c, upload), s.route(c))
	return &wire.ManifestResponse{Manifests: manifests}, toStatus(err)
}

func (s *service) Announce(ctx context.Context, upload *wire.Upload) (*wire.ParametersAnnouncementResponse, error) {
	c, leave := join(ctx)
	defer leave()
	announcements, err := s.engine.Announce(ctx, s.watch(c, upload), s.route(c))
	return wire.NewAnnouncements(announcements), toStatus(err)
}

func (s *service) route(c *conversation) engine.Route {
	return engine.Route{Plugin: s.plugin, Decision: c.decision.Swap(nil)}
}

func (s *service) watch(c *conversation, upload *wire.Upload) *watchedUpload {
	return &watchedUpload{Upload: upload, conn: c, limit: s.config.StallTimeout}
}

// toStatus is the one place where errors become gRPC's. The code is stock's,
// and never one from a plugin's own gRPC calls, which Argo CD might retry on.
func toStatus(err error) error {
	if err == nil {
		return nil
	}
	message := err.Error()
	if len(message) > maxMessage {
		message = message[:maxMessage/2] + " […] " + message[len(message)-maxMessage/2:]
	}
	return status.Error(codes.Unknown, strings.ToValidUTF8(message, "\uFFFD"))
}
