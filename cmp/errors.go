package cmp

import (
	"errors"
	"fmt"
)

var errGoexit = errors.New("the plugin ended its goroutine without returning")

// A refusal is a request that no plugin was asked to render.
type refusal struct{ error }

func (e *refusal) Unwrap() error { return e.error }

// An undecidedError is a match's failure, reported by the call that follows it.
type undecidedError struct{ cause error }

func (e *undecidedError) Error() string {
	return fmt.Sprintf("could not tell whether a plugin renders this app, so it is not rendered without one (the sidecar's --fail-open would allow that): %v", e.cause)
}

func (e *undecidedError) Unwrap() error { return e.cause }

// A stoppedError explains the end of a context.
type stoppedError struct {
	message string
	cause   error
}

func (e *stoppedError) Error() string { return e.message }
func (e *stoppedError) Unwrap() error { return e.cause }

// A crash is a panic, or the death of a worker.
type crash struct{ message string }

func (e *crash) Error() string { return e.message }
