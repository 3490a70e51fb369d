package bundle

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"

	"github.com/go-logr/logr"

	"github.com/cmpkit/cmpkit/execx"
)

const maxPackageBytes = 256 << 20

var (
	// refName keeps a version from being read as an option, a refspec or a revision expression.
	refName  = regexp.MustCompile(`^[^-+\s:*?\[\\^~][^\s:*?\[\\^~]*$`)
	commitID = regexp.MustCompile(`^[0-9a-f]{4,64}$`)
)

// clone is one version of a remote in a bare repository. Nothing is ever
// checked out, so a package's links and hooks mean nothing on this machine.
type clone struct {
	fetcher *Fetcher
	remote  remote
	version string

	mutex    sync.Mutex
	dir      string
	revision string // set once fetched
}

// archive returns subdir as an uncompressed zip. exported applies the
// export-ignore and export-subst attributes.
func (c *clone) archive(ctx context.Context, subdir string, exported bool) ([]byte, error) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.revision == "" {
		if err := c.fetch(ctx); err != nil {
			return nil, fmt.Errorf("fetching %s of %s: %w", c.version, c.remote.url, err)
		}
	}
	var attributes []byte
	if !exported {
		attributes = []byte("* -export-ignore -export-subst\n")
	}
	if err := os.WriteFile(filepath.Join(c.dir, "info", "attributes"), attributes, 0o600); err != nil {
		return nil, err
	}
	return c.git(ctx, false, "--literal-pathspecs", "archive", "--format=zip", "-0", c.revision, "--", subdir)
}

func (c *clone) fetch(ctx context.Context) error {
	if !refName.MatchString(c.version) {
		return errors.New("the version is not a branch, tag or commit")
	}
	if err := c.create(ctx); err != nil {
		return err
	}
	logr.FromContextOrDiscard(ctx).Info("Downloading a dependency", "remote", c.remote.url, "version", c.version)
	revision := "FETCH_HEAD"
	err := c.transfer(ctx, "--depth=1", "--", c.remote.url, c.version)
	if err != nil && commitID.MatchString(c.version) {
		// No server hands out an abbreviated commit, and some only the tips of branches.
		revision = c.version
		err = c.transfer(ctx, "--", c.remote.url, "+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*")
	}
	if err == nil {
		c.revision = revision
	}
	return err
}

func (c *clone) create(ctx context.Context) error {
	parent, err := c.fetcher.TempDir()
	if err != nil {
		return err
	}
	if c.dir, err = os.MkdirTemp(parent, "git"); err != nil {
		return err
	}
	if _, err := c.git(ctx, false, "init", "--quiet", "--bare", "--template="); err != nil {
		return err
	}
	return os.MkdirAll(filepath.Join(c.dir, "info"), 0o700)
}

// transfer runs git fetch. Argo CD's credentials answer a prompt from any
// host, so they go only to the app's own server, and not through a redirect.
func (c *clone) transfer(ctx context.Context, args ...string) error {
	args = append([]string{"-c", "gc.auto=0", "-c", "maintenance.auto=false", "fetch", "--quiet", "--no-tags"}, args...)
	if own, err := parseRemote(c.fetcher.RepoURL); err != nil || own.server != c.remote.server {
		_, err := c.git(ctx, false, args...)
		if failed, ok := errors.AsType[*execx.Error](err); ok && strings.Contains(failed.Stderr, "could not read Username") {
			return fmt.Errorf("%w (the app's credentials are sent only to its own git server)", err)
		}
		return err
	}
	_, err := c.git(ctx, true, append([]string{"-c", "http.followRedirects=false"}, args...)...)
	if err != nil {
		// A public repository may have moved.
		if _, anonymous := c.git(ctx, false, args...); anonymous == nil {
			return nil
		}
	}
	return err
}

func (c *clone) git(ctx context.Context, credentials bool, args ...string) ([]byte, error) {
	command := execx.Command("git", args...)
	command.Dir, command.Env = c.dir, os.Environ()
	if credentials {
		command = c.fetcher.WithCredentials(c.dir, "git", args...)
	}
	command.MaxOutput = maxPackageBytes
	command.Env = append(command.Env,
		"GIT_DIR="+c.dir, "GIT_TERMINAL_PROMPT=0", "LC_ALL=C", "GIT_ALLOW_PROTOCOL="+strings.Join(c.fetcher.Protocols, ":"))
	result, err := command.Run(ctx)
	if errors.Is(err, exec.ErrNotFound) {
		return nil, errors.New("the sidecar has no git; add it to the image, or commit vendor/")
	}
	return result.Stdout, err
}
