package engine

import (
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"runtime/debug"
	"slices"
	"sync"

	"github.com/go-logr/logr"

	"github.com/cmpkit/cmpkit/internal/proc"
	"github.com/cmpkit/cmpkit/internal/redact"
	"github.com/cmpkit/cmpkit/internal/share"
	"github.com/cmpkit/cmpkit/internal/units"
	"github.com/cmpkit/cmpkit/stream"
)

// Work is a worker's whole life: it does jobs until its server is gone, even in
// the middle of one, and then kills what it started.
func Work(plugins []*Plugin) error {
	conn, err := inheritedLine()
	if err != nil {
		return fmt.Errorf("a worker is started by its server, not by hand: %w", err)
	}
	proc.VolunteerForOOMKill()
	daemons := newDaemons(markerVariable + "=" + os.Getenv(markerVariable))
	defer proc.Sweep(daemons.marker, os.Getpid())
	orders, server := gob.NewDecoder(conn), &line{notices: gob.NewEncoder(conn)}
	for {
		var next order
		files, err := receiveFiles(conn)
		if err == nil {
			err = orders.Decode(&next)
		}
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return fmt.Errorf("reading a job: %w", err)
		}
		go func() {
			done, err := result{}, errGoexit
			defer func() { server.send(notice{Answer: newAnswer(done, err)}) }()
			done, err = next.carryOut(plugins, files, server, daemons)
		}()
	}
}

func (o *order) carryOut(plugins []*Plugin, files []*os.File, server *line, daemons *daemons) (result, error) {
	// The collector works harder before the server would kill us, and endless
	// recursion is told from endless allocation.
	debug.SetMemoryLimit(o.Memory / 4 * 3)
	debug.SetMaxStack(int(min(o.Memory/4, 1*units.GiB)))
	attached, err := share.Attach(o.Tree, files)
	if err != nil {
		return result{}, err
	}
	archive := attached.(*stream.Archive)
	defer archive.Close()
	at := slices.IndexFunc(plugins, func(p *Plugin) bool { return p.ID == o.Job.Plugin })
	if at < 0 {
		return result{}, fmt.Errorf("the worker has no plugin %s; pass its Definition to cmp.RunRole", o.Job.Plugin)
	}
	ctx := logr.NewContext(context.Background(), logr.FromSlogHandler(forwarder{server: server, debug: o.Debug}))
	if !o.Deadline.IsZero() {
		var cancel context.CancelFunc
		// A little late, so that it is always the server that calls time.
		ctx, cancel = context.WithDeadline(ctx, o.Deadline.Add(replyMargin))
		defer cancel()
	}
	return o.Job.run(ctx, plugins[at], archive, server, daemons)
}

// A line is the way from a worker back to its server.
type line struct {
	mu      sync.Mutex
	notices *gob.Encoder
}

func (l *line) send(n notice) {
	l.mu.Lock()
	defer l.mu.Unlock()
	// If the server is gone, the next read says so.
	_ = l.notices.Encode(n)
}

func (l *line) enterPhase(name string)       { l.send(notice{Phase: name}) }
func (l *line) foundSecrets(values []string) { l.send(notice{Secrets: values}) }

// A forwarder sends log records to the server, which masks and writes them.
type forwarder struct {
	server *line
	debug  bool
	group  string
	attrs  []string
}

func (f forwarder) Enabled(_ context.Context, level slog.Level) bool {
	return f.debug || level >= slog.LevelInfo
}

func (f forwarder) Handle(_ context.Context, record slog.Record) error {
	record.Attrs(func(attr slog.Attr) bool {
		f = f.with(attr)
		return true
	})
	f.server.send(notice{Log: &logLine{Level: record.Level, Message: record.Message, Attrs: f.attrs}})
	return nil
}

func (f forwarder) WithAttrs(attrs []slog.Attr) slog.Handler {
	for _, attr := range attrs {
		f = f.with(attr)
	}
	return f
}

func (f forwarder) WithGroup(name string) slog.Handler {
	f.group += name + "."
	return f
}

func (f forwarder) with(attr slog.Attr) forwarder {
	f.attrs = append(slices.Clip(f.attrs), f.group+attr.Key, redact.Spell(attr.Value))
	return f
}
