// Package worker runs jobs in warm copies of this program, which are killed on a
// deadline or past a memory limit. A job and its result are any types that gob
// can carry.
package worker

import (
	"log/slog"
	"time"
)

// Name is the name under which this binary acts as a worker.
const Name = "cmpkit-worker"

// Events hears of a job's progress.
type Events interface {
	// Phase marks the start of one.
	Phase(name string)
	// Secrets are values to mask from now on. With none, the job announces that it is
	// about to fetch some, and its worker is kept for longer.
	Secrets(values []string)
}

// A request goes to a worker, after one byte that carries the archive's descriptors.
type request[Job any] struct {
	Job      Job
	Tree     []byte
	Deadline time.Time
	Memory   int64
	Debug    bool
}

// A message comes back. One field is set; Done or Failure is the last of a job.
type message[Result any] struct {
	Phase   string
	Secrets []string
	Log     *logRecord
	Done    bool
	Result  Result
	Failure string
}

type logRecord struct {
	Level   slog.Level
	Message string
	// Attrs are keys and values in turn.
	Attrs []string
}
