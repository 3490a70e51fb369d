// Package socket serves the repo server over Unix sockets: it listens, follows
// connections, hangs up on stalled uploads, and drains on shutdown.
package socket

import (
	"context"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/cmpkit/cmpkit/internal/argo"
	"github.com/cmpkit/cmpkit/internal/units"
	"github.com/cmpkit/cmpkit/internal/wire"
	"github.com/cmpkit/cmpkit/params"
)

// maxMessage bounds an error's text, which travels in a header and ends up in
// the Application's status.
const maxMessage = 16 * units.KiB

// A Service answers the calls of one connection.
type Service interface {
	Check() (offersDiscovery, wantsGitCredentials bool)
	Match(context.Context, argo.Upload) (supported, offersDiscovery bool, err error)
	Generate(context.Context, argo.Upload) ([]string, error)
	Announce(context.Context, argo.Upload) ([]params.Announcement, error)
}

// dispatcher hands each call to its connection's service.
type dispatcher struct{}

var _ wire.PluginServer = dispatcher{}

func (dispatcher) Check(ctx context.Context) (*wire.CheckPluginConfigurationResponse, error) {
	c, leave := join(ctx)
	defer leave()
	discovery, credentials := c.service.Check()
	return &wire.CheckPluginConfigurationResponse{IsDiscoveryConfigured: discovery, ProvideGitCreds: credentials}, nil
}

func (dispatcher) Match(ctx context.Context, upload *wire.Upload) (*wire.RepositoryResponse, error) {
	c, leave := join(ctx)
	defer leave()
	supported, discovery, err := c.service.Match(ctx, c.watch(upload))
	return &wire.RepositoryResponse{IsSupported: supported, IsDiscoveryEnabled: discovery}, toStatus(err)
}

func (dispatcher) Generate(ctx context.Context, upload *wire.Upload) (*wire.ManifestResponse, error) {
	c, leave := join(ctx)
	defer leave()
	manifests, err := c.service.Generate(ctx, c.watch(upload))
	return &wire.ManifestResponse{Manifests: manifests}, toStatus(err)
}

func (dispatcher) Announce(ctx context.Context, upload *wire.Upload) (*wire.ParametersAnnouncementResponse, error) {
	c, leave := join(ctx)
	defer leave()
	announcements, err := c.service.Announce(ctx, c.watch(upload))
	return wire.NewAnnouncements(announcements), toStatus(err)
}

func (c *connection) watch(upload *wire.Upload) *watchedUpload {
	return &watchedUpload{Upload: upload, conn: c, limit: c.stallTimeout}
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
