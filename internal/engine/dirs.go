package engine

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/cmpkit/cmpkit/internal/workdir"
	"github.com/cmpkit/cmpkit/stream"
)

var errFinished = errors.New("the request has finished")

// scratch returns a path in the call's own directory. c.mu is held.
func (c *Call) scratch(name string) (string, error) {
	switch {
	case c.closed:
		return "", errFinished
	case c.job.Scratch == "":
		return "", errors.New(c.job.NoScratch)
	}
	dir := filepath.Join(c.job.Scratch, name)
	if err := os.MkdirAll(c.job.Scratch, 0o700); err != nil {
		return "", fmt.Errorf("making a directory in the work directory: %w", err)
	}
	return dir, os.MkdirAll(dir, 0o700)
}

// TempDir returns an empty directory that goes away with the request.
func (c *Call) TempDir() (string, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	parent, err := c.scratch("tmp")
	if err != nil {
		return "", err
	}
	return os.MkdirTemp(parent, "")
}

// RepoDir writes the repository to disk, once, and returns its root.
func (c *Call) RepoDir(ctx context.Context) (string, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if root := c.disk.Load(); root != nil && !c.closed {
		return root.Name(), nil
	}
	dir, err := c.scratch("repo")
	if err != nil {
		return "", err
	}
	c.watcher.enterPhase(PhaseExtract)
	defer c.watcher.enterPhase(*c.current.Load())
	modes := stream.PlainModes
	if c.plugin.PreserveFileMode {
		modes = stream.ArchiveModes
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return "", err
	}
	if err := c.archive.Extract(ctx, root, modes); err != nil {
		_, _ = root.Close(), workdir.RemoveAll(dir)
		return "", fmt.Errorf("writing the repository to the work directory: %w", err)
	}
	c.disk.Store(root)
	return dir, nil
}

// Dir is RepoDir for the app's directory.
func (c *Call) Dir(ctx context.Context) (string, error) {
	root, err := c.RepoDir(ctx)
	if err != nil {
		return "", err
	}
	return filepath.Join(root, filepath.FromSlash(c.AppPath)), nil
}

// CacheDir returns the directory of this plugin, project and repository.
func (c *Call) CacheDir() (string, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return "", errFinished
	}
	if c.cache == nil {
		scope := []string{c.plugin.ID, c.Variable("ARGOCD_APP_SOURCE_REPO_URL"), c.Variable("ARGOCD_APP_PROJECT_NAME")}
		if scope[2] == "" {
			// Argo CD has not said whose app this is, so it shares with no other.
			scope = append(scope, c.Variable("ARGOCD_APP_NAME"))
		}
		var err error
		if c.cache, err = workdir.Cache(c.job.CacheDir).Open(scope); err != nil {
			return "", fmt.Errorf("the cache directory is not usable (see --cache-dir): %w", err)
		}
	}
	return c.cache.Name(), nil
}

// Repo returns the repository: the archive, or the disk once it is written.
func (c *Call) Repo() fs.FS { return liveFS{c} }

type liveFS struct{ call *Call }

func (l liveFS) now() fs.FS {
	if root := l.call.disk.Load(); root != nil {
		return root.FS()
	}
	return l.call.archive
}

func (l liveFS) Open(name string) (fs.File, error)          { return l.now().Open(name) }
func (l liveFS) ReadFile(name string) ([]byte, error)       { return fs.ReadFile(l.now(), name) }
func (l liveFS) ReadDir(name string) ([]fs.DirEntry, error) { return fs.ReadDir(l.now(), name) }
func (l liveFS) ReadLink(name string) (string, error)       { return fs.ReadLink(l.now(), name) }
func (l liveFS) Stat(name string) (fs.FileInfo, error)      { return fs.Stat(l.now(), name) }
func (l liveFS) Lstat(name string) (fs.FileInfo, error)     { return fs.Lstat(l.now(), name) }
