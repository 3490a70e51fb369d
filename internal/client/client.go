// Package client calls a plugin server, ours or the stock one, as the repo
// server does.
package client

import (
	"context"
	"errors"
	"fmt"
	"io"

	"google.golang.org/grpc"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/cmpkit/cmpkit/internal/argo"
	"github.com/cmpkit/cmpkit/internal/wire"
	"github.com/cmpkit/cmpkit/params"
	"github.com/cmpkit/cmpkit/stream"
)

// A Client is one connection, which the router takes for one render.
type Client struct {
	Conn *grpc.ClientConn
}

// Dial returns a client that connects on first use.
func Dial(socket string) (*Client, error) {
	conn, err := wire.Dial(socket)
	return &Client{Conn: conn}, err
}

// Close hangs up.
func (c *Client) Close() error { return c.Conn.Close() }

// Check asks whether the socket offers discovery and wants git credentials.
func (c *Client) Check(ctx context.Context) (*wire.CheckPluginConfigurationResponse, error) {
	reply := new(wire.CheckPluginConfigurationResponse)
	return reply, c.Conn.Invoke(ctx, wire.CheckMethod, new(emptypb.Empty), reply)
}

// Version asks for the server's version.
func (c *Client) Version(ctx context.Context) (*wire.VersionMessage, error) {
	reply := new(wire.VersionMessage)
	return reply, c.Conn.Invoke(ctx, wire.VersionMethod, new(emptypb.Empty), reply)
}

// Health returns nil if the server says that it is serving.
func (c *Client) Health(ctx context.Context) error {
	reply, err := grpc_health_v1.NewHealthClient(c.Conn).Check(ctx, new(grpc_health_v1.HealthCheckRequest))
	if err == nil && reply.GetStatus() != grpc_health_v1.HealthCheckResponse_SERVING {
		return fmt.Errorf("the server is %s", reply.GetStatus())
	}
	return err
}

// Match asks whether the server renders an app.
func (c *Client) Match(ctx context.Context, app argo.Packed) (*wire.RepositoryResponse, error) {
	return upload[wire.RepositoryResponse](ctx, c, wire.MatchMethod, app)
}

// Generate returns the manifests as the server sent them.
func (c *Client) Generate(ctx context.Context, app argo.Packed) ([]string, error) {
	reply, err := upload[wire.ManifestResponse](ctx, c, wire.GenerateMethod, app)
	return reply.GetManifests(), err
}

// Announce returns the parameters that the server offers for an app.
func (c *Client) Announce(ctx context.Context, app argo.Packed) ([]params.Announcement, error) {
	reply, err := upload[wire.ParametersAnnouncementResponse](ctx, c, wire.AnnounceMethod, app)
	return reply.Announcements(), err
}

// Open starts an upload, for a caller that sends it by hand.
func (c *Client) Open(ctx context.Context, method string) (wire.Sender, error) {
	messages, err := c.Conn.NewStream(ctx, &grpc.StreamDesc{ClientStreams: true}, method)
	return wire.Sender{Messages: messages}, err
}

// ErrAnsweredEarly marks a reply that came before the upload's end. The repo
// server would have lost it.
var ErrAnsweredEarly = errors.New("the server answered before the upload ended")

func upload[Reply any](ctx context.Context, c *Client, method string, app argo.Packed) (*Reply, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	sender, err := c.Open(ctx, method)
	if err != nil {
		return nil, err
	}
	reply := new(Reply)
	if err := stream.Send(sender, app.Header, app.Archive); errors.Is(err, io.EOF) {
		return nil, errors.Join(ErrAnsweredEarly, sender.Messages.RecvMsg(reply))
	} else if err != nil {
		return nil, err
	}
	if err := sender.Messages.CloseSend(); err != nil {
		return nil, err
	}
	if err := sender.Messages.RecvMsg(reply); err != nil {
		return nil, err
	}
	return reply, nil
}
