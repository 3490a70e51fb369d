package engine

import (
	"context"
	"errors"
	"log/slog"
	"time"
)

// WorkerName is the name under which this binary acts as a worker.
const WorkerName = "cmpkit-worker"

// An order goes to a worker, after one byte that carries the archive's descriptors.
type order struct {
	Job      *job
	Tree     []byte
	Deadline time.Time
	Memory   int64
	Debug    bool
}

// A notice comes back. One field is set, and an answer is the last of a job.
type notice struct {
	Phase   string
	Secrets []string
	Log     *logLine
	Answer  *answer
}

type logLine struct {
	Level   slog.Level
	Message string
	// Attrs are keys and values in turn.
	Attrs []string
}

type answer struct {
	Result                   result
	Error                    string
	Failed, Crashed, Timeout bool
}

func newAnswer(done result, err error) *answer {
	if err == nil {
		return &answer{Result: done}
	}
	return &answer{Error: err.Error(), Failed: true, Crashed: is[*crash](err), Timeout: errors.Is(err, context.DeadlineExceeded)}
}

func (a *answer) err() error {
	switch {
	case a.Crashed:
		return &crash{a.Error}
	case a.Timeout:
		return &stoppedError{a.Error, context.DeadlineExceeded}
	case a.Failed:
		return errors.New(a.Error)
	default:
		return nil
	}
}
