package wire

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/cmpkit/cmpkit/stream"
)

// Upload is the receiving end of a client stream: a header, then the archive.
type Upload struct {
	messages grpc.ServerStream
	unread   []byte
	end      error
}

// Header reads the first message. If that is not a header, the rest of the
// stream is drained, since the repo server never sees an earlier reply.
func (u *Upload) Header() (stream.Header, error) {
	var first AppStreamRequest
	if err := u.receive(&first); err != nil {
		return stream.Header{}, fmt.Errorf("the upload ended before its metadata: %w", err)
	}
	metadata := first.GetMetadata()
	if metadata == nil {
		u.drain()
		return stream.Header{}, errors.New("the upload does not start with metadata")
	}
	header := stream.Header{
		AppPath:  metadata.GetAppRelPath(),
		Checksum: metadata.GetChecksum(),
		Size:     metadata.GetSize(),
	}
	for _, entry := range metadata.GetEnv() {
		if entry.GetName() != "" {
			header.Environ = append(header.Environ, entry.GetName()+"="+entry.GetValue())
		}
	}
	return header, nil
}

// Read gives the bytes of the archive.
func (u *Upload) Read(p []byte) (int, error) {
	for len(u.unread) == 0 {
		if u.end != nil {
			return 0, u.end
		}
		var next AppStreamRequest
		if u.end = u.receive(&next); u.end == nil && next.GetFile() == nil {
			u.drain()
			u.end = errors.New("the upload holds a message that is not a file chunk")
		}
		u.unread = next.GetFile().GetChunk()
	}
	n := copy(p, u.unread)
	u.unread = u.unread[n:]
	return n, nil
}

// receive reports the end of the call as its context does.
func (u *Upload) receive(message *AppStreamRequest) error {
	switch err := u.messages.RecvMsg(message); status.Code(err) {
	case codes.Canceled:
		return context.Canceled
	case codes.DeadlineExceeded:
		return context.DeadlineExceeded
	default:
		return err
	}
}

func (u *Upload) drain() {
	for err := error(nil); err == nil; {
		err = u.messages.RecvMsg(new(AppStreamRequest))
	}
}

// Sender is the sending end of a client stream.
type Sender struct {
	Messages grpc.ClientStream
}

var (
	_ io.Reader     = (*Upload)(nil)
	_ stream.Sender = Sender{}
)

// SendHeader sends the first message.
func (s Sender) SendHeader(header stream.Header) error {
	metadata := &ManifestRequestMetadata{
		AppName:    header.AppPath[strings.LastIndexByte(header.AppPath, '/')+1:],
		AppRelPath: header.AppPath,
		Checksum:   header.Checksum,
		Size:       header.Size,
	}
	for _, entry := range header.Environ {
		name, value, _ := strings.Cut(entry, "=")
		metadata.Env = append(metadata.Env, &EnvEntry{Name: name, Value: value})
	}
	return s.Messages.SendMsg(&AppStreamRequest{Request: &AppStreamRequest_Metadata{Metadata: metadata}})
}

// SendChunk sends a piece of the archive.
func (s Sender) SendChunk(chunk []byte) error {
	return s.Messages.SendMsg(&AppStreamRequest{Request: &AppStreamRequest_File{File: &File{Chunk: chunk}}})
}
