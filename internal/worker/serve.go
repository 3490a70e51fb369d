package worker

import (
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime/debug"
	"sync"
	"time"

	"github.com/go-logr/logr"

	"github.com/cmpkit/cmpkit/internal/proc"
	"github.com/cmpkit/cmpkit/internal/sandbox"
	"github.com/cmpkit/cmpkit/internal/share"
	"github.com/cmpkit/cmpkit/internal/units"
	"github.com/cmpkit/cmpkit/stream"
)

// lateness keeps a job's own deadline behind its server's, so that it is always
// the server that calls time.
const lateness = 500 * time.Millisecond

// A Handler does a job in a worker.
type Handler[Job, Result any] func(context.Context, Job, *stream.Archive, Events) Result

// Serve is a worker's whole life: it does jobs until its server is gone, even in
// the middle of one, and then kills what it started.
func Serve[Job, Result any](handle Handler[Job, Result]) error {
	conn, err := inheritedConn()
	if err != nil {
		return fmt.Errorf("a worker is started by its server, not by hand: %w", err)
	}
	if err := sandbox.Hide(); err != nil {
		return err
	}
	defer proc.Sweep(proc.InheritedMarker(), os.Getpid())
	requests, server := gob.NewDecoder(conn), &sender[Result]{messages: gob.NewEncoder(conn)}
	for {
		var next request[Job]
		files, err := receiveFiles(conn)
		if err == nil {
			err = requests.Decode(&next)
		}
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return fmt.Errorf("reading a job: %w", err)
		}
		go func() {
			last := message[Result]{Failure: "the plugin ended its goroutine without returning"}
			defer func() { server.send(last) }()
			last = handle.do(next, files, server)
		}()
	}
}

func (handle Handler[Job, Result]) do(next request[Job], files []*os.File, server *sender[Result]) message[Result] {
	// The collector works harder before the server would kill us, and endless
	// recursion is told from endless allocation.
	debug.SetMemoryLimit(next.Memory / 4 * 3)
	debug.SetMaxStack(int(min(next.Memory/4, 1*units.GiB)))
	attached, err := share.Attach(next.Tree, files)
	if err != nil {
		return message[Result]{Failure: err.Error()}
	}
	archive := attached.(*stream.Archive)
	defer archive.Close()
	ctx := logr.NewContext(context.Background(), logr.FromSlogHandler(forwarder{send: server.log, debug: next.Debug}))
	if !next.Deadline.IsZero() {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, next.Deadline.Add(lateness))
		defer cancel()
	}
	return message[Result]{Done: true, Result: handle(ctx, next.Job, archive, server)}
}

// A sender is the way from a worker back to its server.
type sender[Result any] struct {
	mu       sync.Mutex
	messages *gob.Encoder
}

func (s *sender[Result]) send(m message[Result]) {
	s.mu.Lock()
	defer s.mu.Unlock()
	// If the server is gone, the next read says so.
	_ = s.messages.Encode(m)
}

func (s *sender[Result]) Phase(name string)       { s.send(message[Result]{Phase: name}) }
func (s *sender[Result]) Secrets(values []string) { s.send(message[Result]{Secrets: values}) }
func (s *sender[Result]) log(record logRecord)    { s.send(message[Result]{Log: &record}) }
