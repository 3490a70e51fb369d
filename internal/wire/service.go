// Package wire is the gRPC protocol between Argo CD's repo server and a plugin.
package wire

//go:generate buf generate

import (
	"context"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/emptypb"
)

// The names that travel. They differ from the private ones in the proto files.
const (
	PluginService  = "plugin.ConfigManagementPluginService"
	VersionService = "version.VersionService"

	CheckMethod       = "/" + PluginService + "/CheckPluginConfiguration"
	MatchMethod       = "/" + PluginService + "/MatchRepository"
	GenerateMethod    = "/" + PluginService + "/GenerateManifest"
	AnnounceMethod    = "/" + PluginService + "/GetParametersAnnouncement"
	VersionMethod     = "/" + VersionService + "/Version"
	CredentialsMethod = "/askpass.AskPassService/GetCredentials"
)

// PluginServer answers the four calls of the plugin service.
type PluginServer interface {
	Check(context.Context) (*CheckPluginConfigurationResponse, error)
	Match(context.Context, *Upload) (*RepositoryResponse, error)
	Generate(context.Context, *Upload) (*ManifestResponse, error)
	Announce(context.Context, *Upload) (*ParametersAnnouncementResponse, error)
}

// RegisterPlugin adds the plugin service to a server that has no interceptors.
func RegisterPlugin(to grpc.ServiceRegistrar, plugin PluginServer) {
	to.RegisterService(&grpc.ServiceDesc{
		ServiceName: PluginService,
		Methods:     []grpc.MethodDesc{unary("CheckPluginConfiguration", plugin.Check)},
		Streams: []grpc.StreamDesc{
			uploading("MatchRepository", plugin.Match),
			uploading("GenerateManifest", plugin.Generate),
			uploading("GetParametersAnnouncement", plugin.Announce),
		},
	}, nil)
}

// RegisterVersion adds the version service.
func RegisterVersion(to grpc.ServiceRegistrar, version *VersionMessage) {
	answer := func(context.Context) (*VersionMessage, error) { return version, nil }
	to.RegisterService(&grpc.ServiceDesc{
		ServiceName: VersionService,
		Methods:     []grpc.MethodDesc{unary("Version", answer)},
	}, nil)
}

func unary[Reply any](name string, answer func(context.Context) (*Reply, error)) grpc.MethodDesc {
	return grpc.MethodDesc{
		MethodName: name,
		Handler: func(_ any, ctx context.Context, decode func(any) error, _ grpc.UnaryServerInterceptor) (any, error) {
			if err := decode(new(emptypb.Empty)); err != nil {
				return nil, err
			}
			return answer(ctx)
		},
	}
}

func uploading[Reply any](name string, answer func(context.Context, *Upload) (*Reply, error)) grpc.StreamDesc {
	return grpc.StreamDesc{
		StreamName:    name,
		ClientStreams: true,
		Handler: func(_ any, messages grpc.ServerStream) error {
			reply, err := answer(messages.Context(), &Upload{messages: messages})
			if err != nil {
				return err
			}
			return messages.SendMsg(reply)
		},
	}
}
