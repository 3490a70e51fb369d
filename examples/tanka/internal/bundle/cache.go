package bundle

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/gofrs/flock"
)

const lockRetry = 20 * time.Millisecond

// cache keeps one archive for each locked package, in a directory that several
// processes share. Entries appear by rename, and locks die with their holder,
// so a process may be killed at any point.
type cache struct {
	dir      string
	maxBytes int64
}

// cacheKey covers more than the sum, which leaves out file names, and which a
// repository may claim for a package that it has no access to.
func cacheKey(audience string, p pkg) string {
	key := sha256.Sum256(fmt.Appendf(nil, "%q", []string{audience, p.remote.url, p.subdir, p.version, p.sum}))
	return hex.EncodeToString(key[:])
}

func (c cache) entries() string { return filepath.Join(c.dir, "packages") }

// read returns an entry, which the caller must verify, and marks it as used.
func (c cache) read(key string) ([]byte, error) {
	name := filepath.Join(c.entries(), key)
	now := time.Now()
	_ = os.Chtimes(name, now, now) // only the order of eviction depends on it
	return os.ReadFile(name)
}

// lockDownload waits until nobody else is downloading key. Keys share 256 lock
// files, because a lock file cannot be deleted safely.
func (c cache) lockDownload(ctx context.Context, key string) (unlock func(), err error) {
	return c.lock(ctx, key[:2])
}

func (c cache) lock(ctx context.Context, name string) (unlock func(), err error) {
	locks := filepath.Join(c.dir, "locks")
	if err := os.MkdirAll(locks, 0o700); err != nil {
		return nil, err
	}
	lock := flock.New(filepath.Join(locks, name))
	if _, err := lock.TryLockContext(ctx, lockRetry); err != nil {
		return nil, err
	}
	return func() { _ = lock.Close() }, nil
}

// write stores an entry, after evicting the least recently used ones to make room.
func (c cache) write(ctx context.Context, key string, archive []byte) error {
	size := int64(len(archive))
	if size > c.maxBytes {
		return fmt.Errorf("its %d bytes exceed the cache's %d", size, c.maxBytes)
	}
	unlock, err := c.lock(ctx, "write")
	if err != nil {
		return err
	}
	defer unlock()

	// With one name for all writers, each clears away what a killed one left.
	incoming := filepath.Join(c.entries(), "incoming")
	if err := errors.Join(os.MkdirAll(c.entries(), 0o700), os.RemoveAll(incoming)); err != nil {
		return err
	}
	if err := c.shrinkTo(c.maxBytes - size); err != nil {
		return err
	}
	if err := os.WriteFile(incoming, archive, 0o600); err != nil {
		return errors.Join(err, os.RemoveAll(incoming))
	}
	return os.Rename(incoming, filepath.Join(c.entries(), key))
}

func (c cache) shrinkTo(limit int64) error {
	listed, err := os.ReadDir(c.entries())
	if err != nil {
		return err
	}
	entries := make([]fs.FileInfo, len(listed))
	for i, entry := range listed {
		if entries[i], err = entry.Info(); err != nil {
			return err
		}
	}
	slices.SortFunc(entries, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	for _, entry := range entries {
		if limit -= entry.Size(); limit >= 0 {
			continue
		}
		if err := os.Remove(filepath.Join(c.entries(), entry.Name())); err != nil {
			return err
		}
	}
	return nil
}
