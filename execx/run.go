package execx

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"sync"
	"time"

	"github.com/cmpkit/cmpkit/internal/proc"
	"github.com/cmpkit/cmpkit/internal/units"
)

const (
	// No kernel call waits for a process group, so we look now and then.
	groupPoll = 5 * time.Millisecond
	// killWait bounds the wait for a process stuck in the kernel.
	killWait = 5 * time.Second
	// pipeWait is for reading what is left in a pipe that a daemon holds open.
	pipeWait = 250 * time.Millisecond
)

// Run starts the command and waits until its whole process group is gone. When
// ctx ends or a limit is passed, the group is terminated, then killed. Any error
// is an [*Error], and the result holds what was written until then.
func (c *Cmd) Run(ctx context.Context) (Result, error) {
	result, exitCode, err := c.run(ctx)
	if err != nil {
		return result, &Error{Name: c.Name, ExitCode: exitCode, Stderr: result.Stderr, Err: err}
	}
	return result, nil
}

func (c *Cmd) run(ctx context.Context) (result Result, exitCode int, err error) {
	limits, err := c.limits()
	if err != nil {
		return Result{}, -1, err
	}
	if err := ctx.Err(); err != nil {
		return Result{}, -1, err
	}
	running, abort := context.WithCancelCause(context.WithoutCancel(ctx))
	defer abort(nil)
	defer context.AfterFunc(ctx, func() { abort(ctx.Err()) })()
	if limits.timeout > 0 {
		defer time.AfterFunc(limits.timeout, func() { abort(c.timedOut(limits.timeout)) }).Stop()
	}

	// The child is killed if the thread that started it ends, so keep that one.
	// A caller may also have confined its thread, for the child to inherit.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	child, err := c.start(limits.maxOutput, abort)
	if err != nil {
		return Result{}, -1, err
	}
	child.wait(running, limits.linger)
	aborted := context.Cause(running)
	child.end(limits.killAfter)

	result = Result{Stdout: child.stdout.Bytes(), Stderr: child.stderr.String()}
	switch {
	case int64(len(result.Stdout)) > limits.maxOutput:
		result.Stdout = result.Stdout[:limits.maxOutput]
		return result, -1, fmt.Errorf("%w: stdout passed the limit of %s", ErrTooMuchOutput, units.Bytes(limits.maxOutput))
	case aborted != nil:
		return result, -1, aborted
	default:
		return result, child.cmd.ProcessState.ExitCode(), child.exit
	}
}

type timeoutError string

func (e timeoutError) Error() string { return string(e) }
func (timeoutError) Unwrap() error   { return context.DeadlineExceeded }

func (c *Cmd) timedOut(after time.Duration) error {
	if c.Timeout != 0 {
		return timeoutError(fmt.Sprintf("timed out after %s", after))
	}
	return timeoutError(fmt.Sprintf("timed out after %s (set %s to allow more)", after, timeoutVariable))
}

type child struct {
	cmd    *exec.Cmd
	pipes  []*os.File // our ends
	stdout bytes.Buffer
	stderr *tail
	exit   error
	// exited closes when the program has, drained when its output has.
	exited, drained chan struct{}
}

// start makes the pipes itself, so that waiting for the program and waiting for
// its output stay apart.
func (c *Cmd) start(maxOutput int64, abort context.CancelCauseFunc) (*child, error) {
	ch := &child{
		cmd:    exec.Command(c.Name, c.Args...),
		stderr: newTail(c.Secrets),
		exited: make(chan struct{}), drained: make(chan struct{}),
	}
	ch.cmd.Dir, ch.cmd.Env, ch.cmd.SysProcAttr = c.Dir, c.Env, proc.NewGroup()
	for _, output := range []*io.Writer{&ch.cmd.Stdout, &ch.cmd.Stderr} {
		ours, theirs, err := os.Pipe()
		if err != nil {
			ch.closePipes()
			return nil, err
		}
		defer theirs.Close()
		ch.pipes, *output = append(ch.pipes, ours), theirs
	}
	var stdin io.WriteCloser
	var err error
	if c.Stdin != nil {
		stdin, err = ch.cmd.StdinPipe()
	}
	if err == nil {
		err = ch.cmd.Start()
	}
	if err != nil {
		ch.closePipes()
		if notFound, ok := errors.AsType[*exec.Error](err); ok {
			err = notFound.Err
		}
		return nil, err
	}

	if stdin != nil {
		go feed(stdin, c.Stdin, abort)
	}
	var readers sync.WaitGroup
	readers.Go(func() { _, _ = io.Copy(ch.stderr, ch.pipes[1]) })
	go func() {
		if n, _ := io.CopyN(&ch.stdout, ch.pipes[0], min(maxOutput, 1<<62)+1); n > maxOutput {
			abort(ErrTooMuchOutput)
		}
		readers.Wait()
		close(ch.drained)
	}()
	go func() {
		ch.exit = ch.cmd.Wait()
		close(ch.exited)
	}()
	return ch, nil
}

// feed copies the input. A program may stop reading, but it must not take half
// an input for the whole.
func feed(stdin io.WriteCloser, from io.Reader, abort context.CancelCauseFunc) {
	defer stdin.Close()
	buffer := make([]byte, 32*units.KiB)
	for {
		n, err := from.Read(buffer)
		if _, closed := stdin.Write(buffer[:n]); closed != nil || errors.Is(err, io.EOF) {
			return
		}
		if err != nil {
			abort(fmt.Errorf("reading its input: %w", err))
			return
		}
	}
}

func (ch *child) wait(ctx context.Context, linger time.Duration) {
	select {
	case <-ch.exited:
	case <-ctx.Done():
		return
	}
	var lingered <-chan time.Time
	if linger >= 0 {
		lingered = time.After(linger)
	}
	select {
	case <-ch.drained:
	case <-lingered:
	case <-ctx.Done():
	}
}

// end leaves no process of the group and no reader of the pipes.
func (ch *child) end(killAfter time.Duration) {
	if !ch.goneWithin(0) {
		proc.TerminateGroup(ch.cmd.Process)
		if !ch.goneWithin(killAfter) {
			proc.KillGroup(ch.cmd.Process)
			ch.goneWithin(killWait)
		}
	}
	select {
	case <-ch.drained:
	case <-time.After(pipeWait):
	}
	ch.closePipes()
	<-ch.drained
}

func (ch *child) goneWithin(limit time.Duration) bool {
	for deadline := time.Now().Add(limit); ; time.Sleep(groupPoll) {
		select {
		case <-ch.exited:
			if !proc.GroupRuns(ch.cmd.Process) {
				return true
			}
		default:
		}
		if !time.Now().Before(deadline) {
			return false
		}
	}
}

func (ch *child) closePipes() {
	for _, pipe := range ch.pipes {
		_ = pipe.Close()
	}
}
