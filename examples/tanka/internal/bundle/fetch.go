package bundle

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/go-logr/logr"

	"github.com/cmpkit/cmpkit/examples/tanka/internal/tree"
	"github.com/cmpkit/cmpkit/execx"
)

// Request is the part of a cmp.Request that fetching needs.
type Request interface {
	CommandIn(ctx context.Context, dir, name string, args ...string) (*execx.Cmd, error)
	TempDir() (string, error)
	CacheDir() (string, error)
}

// Fetcher gets git packages for one render.
type Fetcher struct {
	Request Request
	// Protocols are the URL schemes that git may use.
	Protocols []string
	// CacheBytes bounds the packages kept in the request's cache directory.
	CacheBytes int64
	// Audience separates the entries of apps that share that directory but perhaps not their credentials.
	Audience string

	mutex  sync.Mutex
	clones map[[2]string]*clone // by URL and version: packages often share a repository
}

func (f *Fetcher) fetch(ctx context.Context, p pkg) (*tree.Node, error) {
	if !slices.Contains(f.Protocols, p.remote.scheme) {
		return nil, fmt.Errorf("the protocol %s is not allowed; the sidecar's TANKA_GIT_PROTOCOLS allows %s",
			p.remote.scheme, strings.Join(f.Protocols, ", "))
	}
	log := logr.FromContextOrDiscard(ctx).WithValues("dependency", p.name)
	if p.sum == "" {
		log.Info("The dependency has no sum in " + lockFile + ", so every render downloads it")
		node, _, err := f.download(ctx, p)
		return node, err
	}

	dir, err := f.Request.CacheDir()
	if err != nil {
		return nil, err
	}
	store, key := cache{dir: dir, maxBytes: f.CacheBytes}, cacheKey(f.Audience, p)
	if node := cached(store, key, p); node != nil {
		return node, nil
	}
	unlock, err := store.lockDownload(ctx, key)
	if err != nil {
		return nil, fmt.Errorf("waiting for another render's download: %w", err)
	}
	defer unlock()
	if node := cached(store, key, p); node != nil {
		return node, nil
	}
	node, archive, err := f.download(ctx, p)
	if err != nil {
		return nil, err
	}
	if err := store.write(ctx, key, archive); err != nil {
		log.Error(err, "The dependency is not cached")
	}
	return node, nil
}

// cached returns nil for an entry that is missing or damaged.
func cached(store cache, key string, p pkg) *tree.Node {
	archive, err := store.read(key)
	if err != nil {
		return nil
	}
	node, sum, err := unpack(archive, p.subdir)
	if err != nil || sum != p.sum {
		return nil
	}
	return node
}

// download returns a package that matches its sum, and the archive it came from.
func (f *Fetcher) download(ctx context.Context, p pkg) (*tree.Node, []byte, error) {
	// jb takes a public GitHub repository as a tarball, which honours export-ignore and
	// export-subst, and any other as a checkout, which doesn't. A sum may be of either.
	likely := strings.HasPrefix(p.remote.url, "https://github.com/")
	var firstSum string
	for _, exported := range []bool{likely, !likely} {
		archive, err := f.cloneOf(p).archive(ctx, p.subdir, exported)
		if err != nil {
			return nil, nil, err
		}
		node, sum, err := unpack(archive, p.subdir)
		if err == nil && (p.sum == "" || sum == p.sum) {
			return node, archive, nil
		}
		if firstSum = cmp.Or(firstSum, sum); firstSum == "" && exported != likely {
			return nil, nil, err
		}
	}
	return nil, nil, fmt.Errorf("checksum mismatch: %s says %s, but version %s has %s", lockFile, p.sum, p.version, firstSum)
}

func (f *Fetcher) cloneOf(p pkg) *clone {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	id := [2]string{p.remote.url, p.version}
	if f.clones[id] == nil {
		if f.clones == nil {
			f.clones = map[[2]string]*clone{}
		}
		f.clones[id] = &clone{fetcher: f, remote: p.remote, version: p.version}
	}
	return f.clones[id]
}
