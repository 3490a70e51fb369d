package engine

import (
	"context"
	"os"
	"slices"

	"github.com/cmpkit/cmpkit/execx"
	"github.com/cmpkit/cmpkit/internal/askpass"
)

const repoRootVariable = "CMPKIT_REPO_ROOT"

// Command returns a command that runs in the app's directory.
func (c *Call) Command(ctx context.Context, name string, args ...string) (*execx.Cmd, error) {
	dir, err := c.Dir(ctx)
	if err != nil {
		return nil, err
	}
	return c.CommandIn(ctx, dir, name, args...)
}

// CommandIn returns a command with the request's environment.
func (c *Call) CommandIn(ctx context.Context, dir, name string, args ...string) (*execx.Cmd, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return nil, errFinished
	}
	if !c.ranCommands {
		if err := c.prepareCredentials(ctx); err != nil {
			return nil, err
		}
		c.ranCommands = true
		c.daemons.hold()
	}
	cmd := execx.Command(name, args...)
	cmd.Dir, cmd.MaxOutput, cmd.Secrets = dir, c.job.MaxReply, slices.Clone(c.secrets)
	cmd.Env = slices.Concat(os.Environ(), c.Environ, c.credentials, []string{c.daemons.marker})
	if root := c.disk.Load(); root != nil {
		cmd.Env = append(cmd.Env, repoRootVariable+"="+root.Name())
	}
	return cmd, nil
}

func (c *Call) prepareCredentials(ctx context.Context) error {
	c.credentials, c.secrets = c.job.Credentials, c.job.Secrets
	if !c.credentials.UsesAskpass() {
		return nil
	}
	// We can mask the password only if we know it. If we cannot get it, neither
	// can git, and the helper will say why.
	if username, password, err := c.credentials.Fetch(ctx); err == nil {
		spellings := askpass.PasswordSpellings(username, password)
		c.secrets = slices.Concat(c.secrets, spellings)
		c.watcher.foundSecrets(spellings)
	}
	if !c.job.HasAskpass {
		return nil
	}
	dir, err := c.scratch("bin")
	if err == nil {
		c.credentials, err = c.credentials.Install(dir, c.Variable("ARGOCD_APP_SOURCE_REPO_URL"), c.job.GitHosts)
	}
	return err
}
