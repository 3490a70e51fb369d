package engine

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"sync"
	"sync/atomic"

	"github.com/go-logr/logr"

	"github.com/cmpkit/cmpkit/internal/askpass"
	"github.com/cmpkit/cmpkit/params"
	"github.com/cmpkit/cmpkit/stream"
)

// A Call is what a plugin works with. cmp.Request is its public face.
type Call struct {
	AppPath string
	// Environ is the request's variables, without credentials.
	Environ   []string
	Params    params.Values
	Variables map[string]string
	// State is what one of the plugin's methods leaves for the next.
	State sync.Map

	job     *job
	plugin  *Plugin
	archive *stream.Archive
	watcher watcher
	daemons *daemons

	current atomic.Pointer[string]
	// disk is the repository once it has been written.
	disk atomic.Pointer[os.Root]

	mu          sync.Mutex
	closed      bool
	cache       *os.File
	ranCommands bool
	credentials askpass.Credentials
	secrets     []string
}

func newCall(j *job, plugin *Plugin, archive *stream.Archive, watcher watcher, daemons *daemons) *Call {
	return &Call{AppPath: j.AppPath, Environ: j.Environ, job: j, plugin: plugin, archive: archive, watcher: watcher, daemons: daemons}
}

// Variable returns one of the request's variables, by its full name.
func (c *Call) Variable(name string) string {
	value, _ := lookUp(c.Environ, name)
	return value
}

// phase runs plugin code. An error or a panic comes back with the plugin's and
// the phase's name.
func (c *Call) phase(ctx context.Context, name string, run func(context.Context) error) (err error) {
	if err := ctx.Err(); err != nil {
		return err
	}
	c.current.Store(&name)
	c.watcher.enterPhase(name)
	defer func() {
		if value := recover(); value != nil {
			logr.FromContextAsSlogLogger(ctx).Error("panic", "phase", name, "value", fmt.Sprint(value), "stack", string(debug.Stack()))
			err = &crash{fmt.Sprintf("%s: %s panicked: %v (the stack is in the sidecar's log)", c.plugin.Name, name, value)}
		}
	}()
	if err := run(ctx); err != nil {
		// Unwrap is plugin code too, and panics on a nil pointer: walk the chain here first.
		_ = errors.Is(err, errGoexit)
		return fmt.Errorf("%s: %s failed: %w", c.plugin.Name, name, err)
	}
	return nil
}

func (c *Call) close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.closed = true
	if root := c.disk.Load(); root != nil {
		_ = root.Close()
	}
	if c.cache != nil {
		_ = c.cache.Close()
	}
	if c.ranCommands {
		c.daemons.release()
	}
}
