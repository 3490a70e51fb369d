package cmp

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/cmpkit/cmpkit/execx"
	"github.com/cmpkit/cmpkit/internal/askpass"
	"github.com/cmpkit/cmpkit/internal/sandbox"
)

// credentialsDir holds the copies of a request's keys, in its scratch directory.
const credentialsDir = "credentials"

// A jobSandbox is what a confined job needs besides its plugin's confinement.
type jobSandbox struct {
	Confinement *confinement
	// Git is gathered by the server, because neither a worker nor a command could.
	Git askpass.Bundle
	// Shared are the directories that hold other requests' files or the sockets.
	Shared []string
	// WorkerDir is the worker's own, and holds the job's.
	WorkerDir string
}

func (r *exchange) newJobSandbox(j *job, plugin *plugin) *jobSandbox {
	if plugin.confinement == nil {
		return nil
	}
	return &jobSandbox{
		Confinement: plugin.confinement,
		Shared:      []string{filepath.Dir(j.Scratch), j.CacheDir, r.pipeline.server.socketDir()},
	}
}

func (j *job) explainer(access Access, own ...string) sandbox.Explainer {
	_, withheld := sandbox.Environ(j.Sandbox.Confinement.Variables, access.Variables)
	return sandbox.Explainer{Plugin: j.Plugin, Own: own, Shared: j.Sandbox.Shared, Network: access.Network, Withheld: withheld}
}

// reach lists the directories that a request has made or been given, for its commands.
//
// They get these and not the scratch directory above, or they could put a link where
// the server will later make one, and have it write or grant what that leads to.
type reach struct{ read, write []string }

// allowEntry lets commands read a cache entry, or fill it.
func (c *call) allowEntry(dir string, filling bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if filling {
		c.reach.write = append(c.reach.write, dir)
	} else {
		c.reach.read = append(c.reach.read, dir)
	}
}

// A confinedCommand is the sandbox of one command.
type confinedCommand struct {
	call   *call
	access Access
	// own are its HOME, its TMPDIR and its part's cache, and environ is what it
	// has in place of the sidecar's variables.
	own, environ   []string
	gitCredentials bool
}

// confineCommand returns nil if the plugin has no sandbox.
func (r *Request) confineCommand() (*confinedCommand, error) {
	c := r.call
	if c.job.Sandbox == nil {
		return nil, nil
	}
	// Without a cache, tools keep theirs in HOME.
	cache, _ := r.CacheDir()
	c.mu.Lock()
	defer c.mu.Unlock()
	// A part that has credentials must not obey a .gitconfig that another has written.
	part := fmt.Sprintf("-%.4x", sha256.Sum256([]byte(r.part)))
	home, err := c.scratch("home" + part)
	if err != nil {
		return nil, err
	}
	temp, err := c.scratch("temp" + part)
	if err != nil {
		return nil, err
	}
	confinement := c.job.Sandbox.Confinement
	command := &confinedCommand{
		call: c, access: confinement.Commands.plus(confinement.fixed(r.access.absolute())),
		own: []string{home, temp}, gitCredentials: r.gitCredentials,
	}
	command.environ, _ = sandbox.Environ(os.Environ(), command.access.Variables)
	command.environ = append(command.environ, "HOME="+home, "TMPDIR="+temp)
	if cache != "" {
		command.own = append(command.own, cache)
		command.environ = append(command.environ, "XDG_CACHE_HOME="+cache, "npm_config_cache="+filepath.Join(cache, "npm"))
	}
	return command, nil
}

// start makes the policy only now, since a plugin may make a directory for its command until it runs.
func (s *confinedCommand) start(cmd *exec.Cmd, offline bool, start sandbox.Starter) error {
	c, confinement := s.call, s.call.job.Sandbox.Confinement
	// With the lock held, no command can start after the request's have been killed.
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return errFinished
	}
	p := sandbox.Policy{
		Kernel: confinement.Kernel, Network: s.access.Network, Ports: s.access.Ports, Offline: offline,
		Read: slices.Concat(confinement.System, s.access.Read, c.reach.read), Write: slices.Concat(s.own, s.access.Write, c.reach.write),
	}
	if s.gitCredentials && !offline {
		p.Read = append(p.Read, filepath.Join(c.job.Scratch, credentialsDir))
	}
	// The plugin has chosen this program, unless it is where a command could have put a link.
	isChangeable := confinement.isReplaceable(cmd.Path) ||
		slices.ContainsFunc(slices.Concat(p.Write, c.job.Sandbox.Shared), func(dir string) bool { return sandbox.Within(cmd.Path, dir) })
	if info, err := os.Stat(cmd.Path); filepath.IsAbs(cmd.Path) && !isChangeable && err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0 {
		p.Read = append(p.Read, cmd.Path)
	}
	return p.Start(cmd, start)
}

func (s *confinedCommand) explain(err error) error {
	explainer := s.call.job.explainer(s.access, slices.Concat(s.own, []string{s.call.job.Scratch})...)
	if failed, ok := errors.AsType[*execx.Error](err); ok && failed.ExitCode > 0 {
		return explainer.Failure(err)
	}
	return explainer.Denial(err)
}
