package execx

import "errors"

// ErrTooMuchOutput is the cause of an [Error] when stdout passed [Cmd.MaxOutput].
var ErrTooMuchOutput = errors.New("too much output")

// An Error is a command that could not start, failed, or had to be ended. Its
// message leaves out the arguments, which can be long or secret.
type Error struct {
	// Name is the program.
	Name string
	// ExitCode is the exit status, or -1 if the program did not exit by itself.
	ExitCode int
	// Stderr is as in [Result].
	Stderr string
	// Err is the cause. A timeout is a [context.DeadlineExceeded], and a
	// missing program an [os/exec.ErrNotFound].
	Err error
}

func (e *Error) Error() string {
	message := e.Name + ": " + e.Err.Error()
	if e.Stderr != "" {
		message += ": " + e.Stderr
	}
	return message
}

func (e *Error) Unwrap() error { return e.Err }
