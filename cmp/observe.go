package cmp

import (
	"context"
	"slices"
	"time"

	"github.com/cmpkit/cmpkit/internal/engine"
)

// An Observer is called as each request arrives, with its method: "match",
// "generate" or "announce". It returns the context for the request, and a
// function, or nil, to call with the report before the reply is sent. Package
// telemetry has one that feeds Prometheus and OpenTelemetry.
type Observer func(ctx context.Context, method string) (context.Context, func(Report))

// A Report is the account of one request.
type Report struct {
	// Plugin is a [Definition.ID], or empty if none was chosen.
	Plugin   string
	App      string
	Revision string
	// Outcome is "matched", "unmatched" or "undecided" for a match. For the other
	// methods it is "ok", "refused" (no plugin was asked to render), "error",
	// "panic" (a worker's death too) or "timeout". Any can be "canceled".
	// [Server.Match], which asks every plugin, reports "ok".
	Outcome string
	// Error is the failure's text, with secrets and the values of variables and
	// parameters masked.
	Error string
	// Phases follow one another without gaps.
	Phases []Phase
	// UploadBytes is the size of the compressed repository.
	UploadBytes int64
	// Cached means that the server had the repository already.
	Cached bool
}

// A Phase is a stretch of a request's time.
type Phase struct {
	// Name is "upload", "queue", "match", "parameters", "init", "generate" or
	// "extract" (writing the repository to disk). A name can come more than once.
	Name     string
	Start    time.Time
	Duration time.Duration
}

// Stats is the state of a [Server] at one moment.
type Stats struct {
	// Ready means that every socket is in place and shutdown has not begun.
	Ready bool
	// Running and Queued count the requests in plugins, and those waiting their turn.
	Running, Queued int
	// ArchiveMemory is the bytes in use of [Server.ArchiveMemory].
	ArchiveMemory int64
	// WorkerRestarts counts the workers that died or were killed.
	WorkerRestarts int64
}

// Stats returns the state of [Server.Serve]. It can be called at any time.
func (s *Server) Stats() Stats {
	e := s.serving.Load()
	if e == nil {
		return Stats{}
	}
	now := e.Stats()
	return Stats{
		Ready: s.ready.Load(), Running: now.Running, Queued: now.Queued,
		ArchiveMemory: now.ArchiveMemory, WorkerRestarts: now.WorkerRestarts,
	}
}

func (s *Server) observe(ctx context.Context, method engine.Method) (context.Context, func(engine.Report)) {
	listeners := make([]func(Report), len(s.Observers))
	for i, observer := range s.Observers {
		ctx, listeners[i] = observer(ctx, string(method))
	}
	return ctx, func(r engine.Report) {
		report := Report{
			Plugin: r.Plugin, App: r.App, Revision: r.Revision, Outcome: r.Outcome, Error: r.Error,
			UploadBytes: r.UploadBytes, Cached: r.Cached,
		}
		for _, phase := range r.Phases {
			report.Phases = append(report.Phases, Phase(phase))
		}
		for _, listener := range slices.Backward(listeners) {
			if listener != nil {
				listener(report)
			}
		}
	}
}
