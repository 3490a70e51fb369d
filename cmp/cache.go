package cmp

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/cmpkit/cmpkit/internal/argo"
	"github.com/cmpkit/cmpkit/internal/units"
	"github.com/cmpkit/cmpkit/internal/workdir"
)

const (
	defaultMaxCache = 1 * units.GiB
	trimEvery       = time.Minute
)

// A CacheEntry is a directory that is worth keeping between requests, such as a
// download. [Request.Cached] gets it.
type CacheEntry struct {
	// Key must cover all that the contents depend on. It may be any text.
	Key string
	// Fill writes the contents into an empty directory.
	Fill func(ctx context.Context, dir string) error
	// Valid, if set, examines contents that were kept. If it returns false they are
	// replaced, without disturbing the requests that are using them.
	Valid func(dir string) bool
	// MaxTotal bounds all this plugin's entries for one tenant, in bytes, below
	// [Server.MaxCache]. Zero leaves only that.
	MaxTotal int64
}

// Cached returns the directory of a cache entry, to read until the request ends.
// If there is none it is filled first, once, however many requests and workers ask
// at a time. After an error or a kill it is absent, never half full.
//
// Entries are shared as [Request.CacheDir] is, and those unused for longest make
// room for new ones. One that is too large to keep still serves this request.
func (r *Request) Cached(ctx context.Context, entry CacheEntry) (string, error) {
	c := r.call
	entries, err := c.openCache(&c.entries, workdir.Cache.OpenEntries)
	if err != nil {
		return "", err
	}
	dir, filled, err := workdir.Entries(entries).Open(ctx, workdir.Entry{
		Key: r.part + "\x00" + entry.Key, Valid: entry.Valid, Limit: min(c.job.MaxCache, cmp.Or(entry.MaxTotal, c.job.MaxCache)),
		Fill: func(dir string) error {
			c.allowEntry(dir, true)
			return entry.Fill(ctx, dir)
		},
	})
	if err != nil {
		return "", err
	}
	if filled {
		c.filledCache.Store(true)
	}
	c.allowEntry(dir.Name(), false)
	return dir.Name(), c.hold(dir)
}

// CacheDir returns a directory that outlives the request. Requests share it,
// concurrently and across processes, if they have the same plugin and tenant: a
// project and a repository URL. Where Argo CD sends no project, each app is a tenant.
// Between requests it may be emptied: see [Server.MaxCache].
//
// It suits a tool that looks after a cache of its own. Otherwise see [Request.Cached].
func (r *Request) CacheDir() (string, error) {
	dir, err := r.call.openCache(&r.call.cache, workdir.Cache.Open)
	if err != nil {
		return "", err
	}
	// No command may write to the directory above, so none can make this one a link.
	dir = filepath.Join(dir, fmt.Sprintf("part-%.8x", sha256.Sum256([]byte(r.part))))
	return dir, os.MkdirAll(dir, 0o700)
}

func (c *call) openCache(held **os.File, open func(workdir.Cache, []string) (*os.File, error)) (string, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return "", errFinished
	}
	if *held == nil {
		dir, err := open(workdir.Cache(c.job.CacheDir), c.job.scope())
		if err != nil {
			return "", fmt.Errorf("the cache directory is not usable (see --cache-dir): %w", err)
		}
		*held, c.held = dir, append(c.held, dir)
	}
	return (*held).Name(), nil
}

func (j *job) scope() []string { return scopeOf(j.Plugin, j.Environ) }

// scopeOf returns the plugin and the tenant.
func scopeOf(plugin string, environ []string) []string {
	scope := []string{plugin, argo.Get(environ, argo.RepoURL), argo.Get(environ, argo.Project)}
	if scope[2] == "" {
		// Argo CD has not said whose app this is, so it shares with no other.
		scope = append(scope, argo.Get(environ, argo.AppName))
	}
	return scope
}

func (s *Server) maxCache() int64 { return cmp.Or(s.MaxCache, defaultMaxCache) }

// trimCache runs each minute, and after a request that has added an entry.
func (p *pipeline) trimCache(ctx context.Context) {
	for {
		if err := workdir.Cache(p.cacheDir).Trim(ctx, p.server.maxCache()); err != nil && ctx.Err() == nil {
			p.log.Warn("could not trim the cache directory", "error", err)
		}
		select {
		case <-ctx.Done():
			return
		case <-p.cacheGrew:
		case <-time.After(trimEvery):
		}
	}
}
