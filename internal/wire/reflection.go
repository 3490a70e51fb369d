package wire

import (
	"fmt"
	"strings"
	"sync"

	"google.golang.org/grpc"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/reflection"
	"google.golang.org/grpc/reflection/grpc_reflection_v1"
	"google.golang.org/grpc/reflection/grpc_reflection_v1alpha"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/known/emptypb"
)

// RegisterReflection adds the reflection service. It describes our services
// under the names that travel, so that a client such as grpcurl can call them.
func RegisterReflection(server *grpc.Server) {
	options := reflection.ServerOptions{Services: server, DescriptorResolver: publicResolver{}}
	grpc_reflection_v1.RegisterServerReflectionServer(server, reflection.NewServerV1(options))
	grpc_reflection_v1alpha.RegisterServerReflectionServer(server, reflection.NewServer(options))
}

type publicResolver struct{}

func (publicResolver) FindFileByPath(path string) (protoreflect.FileDescriptor, error) {
	files, err := publicFiles()
	if err != nil {
		return nil, err
	}
	return files.FindFileByPath(path)
}

func (publicResolver) FindDescriptorByName(name protoreflect.FullName) (protoreflect.Descriptor, error) {
	files, err := publicFiles()
	if err != nil {
		return nil, err
	}
	return files.FindDescriptorByName(name)
}

var publicFiles = sync.OnceValues(func() (*protoregistry.Files, error) {
	files, err := protodesc.NewFiles(&descriptorpb.FileDescriptorSet{File: []*descriptorpb.FileDescriptorProto{
		protodesc.ToFileDescriptorProto(emptypb.File_google_protobuf_empty_proto),
		protodesc.ToFileDescriptorProto(grpc_health_v1.File_grpc_health_v1_health_proto),
		protodesc.ToFileDescriptorProto(grpc_reflection_v1.File_grpc_reflection_v1_reflection_proto),
		protodesc.ToFileDescriptorProto(grpc_reflection_v1alpha.File_grpc_reflection_v1alpha_reflection_proto),
		withPublicNames(File_cmpkit_plugin_proto),
		withPublicNames(File_cmpkit_version_proto),
	}})
	if err != nil {
		return nil, fmt.Errorf("describing the services: %w", err)
	}
	return files, nil
})

func withPublicNames(private protoreflect.FileDescriptor) *descriptorpb.FileDescriptorProto {
	rename := func(name *string) *string {
		if name == nil {
			return nil
		}
		return new(strings.Replace(*name, "cmpkit.", "", 1))
	}
	file := protodesc.ToFileDescriptorProto(private)
	file.Package = rename(file.Package)
	for _, message := range file.GetMessageType() {
		for _, field := range message.GetField() {
			field.TypeName = rename(field.TypeName)
		}
	}
	for _, service := range file.GetService() {
		for _, method := range service.GetMethod() {
			method.InputType, method.OutputType = rename(method.InputType), rename(method.OutputType)
		}
	}
	return file
}
