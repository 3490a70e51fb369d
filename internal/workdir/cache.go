package workdir

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

const (
	scopePrefix = "cmpkit-scope-"
	// A scope is renamed before it is deleted, so none is ever found half gone.
	droppedSuffix = ".dropped"
	// blockSize is about what a file takes on disk beyond its bytes.
	blockSize = 4096
)

// A Cache is a directory of scopes, which are directories that outlive requests.
// Several processes may share it.
type Cache string

// Open returns a scope's directory, which Trim leaves alone until it is closed.
func (c Cache) Open(scope []string) (*os.File, error) {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", scope))
	path, err := filepath.Abs(filepath.Join(string(c), fmt.Sprintf("%s%x", scopePrefix, sum[:16])))
	for err == nil {
		if err = os.MkdirAll(path, 0o700); err != nil {
			break
		}
		var dir *os.File
		// Trim may take the directory at any moment until we hold it.
		if dir, err = hold(path); !errors.Is(err, fs.ErrNotExist) {
			return dir, err
		}
		err = nil
	}
	return nil, err
}

func hold(path string) (*os.File, error) {
	dir, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	if err = lockShared(dir); err == nil {
		err = os.Chtimes(path, time.Time{}, time.Now())
	}
	if err == nil && !isAt(dir, path) {
		err = fs.ErrNotExist
	}
	if err != nil {
		_ = dir.Close()
		return nil, err
	}
	return dir, nil
}

func isAt(dir *os.File, path string) bool {
	held, heldErr := dir.Stat()
	named, namedErr := os.Stat(path)
	return heldErr == nil && namedErr == nil && os.SameFile(held, named)
}

// Trim deletes the scopes that have been unused for longest, until the rest fit
// in limit bytes.
func (c Cache) Trim(ctx context.Context, limit int64) error {
	type scope struct {
		path string
		used time.Time
		size int64
	}
	var scopes []scope
	var total int64
	var errs []error
	entries, _ := os.ReadDir(string(c))
	for _, entry := range entries {
		path := filepath.Join(string(c), entry.Name())
		info, err := entry.Info()
		switch {
		case err != nil || !entry.IsDir() || !strings.HasPrefix(entry.Name(), scopePrefix):
		case strings.HasSuffix(path, droppedSuffix):
			errs = append(errs, RemoveAll(path))
		default:
			scopes = append(scopes, scope{path, info.ModTime(), sizeOf(ctx, path)})
			total += scopes[len(scopes)-1].size
		}
	}
	slices.SortFunc(scopes, func(a, b scope) int { return a.used.Compare(b.used) })
	for _, oldest := range scopes {
		if total > limit && ctx.Err() == nil && takeAway(oldest.path) {
			total -= oldest.size
			errs = append(errs, RemoveAll(oldest.path+droppedSuffix))
		}
	}
	return errors.Join(errs...)
}

// takeAway renames a scope unless it is in use.
func takeAway(path string) bool {
	dir, err := os.Open(path)
	if err != nil {
		return false
	}
	defer dir.Close()
	return tryLock(dir) == nil && isAt(dir, path) && os.Rename(path, path+droppedSuffix) == nil
}

func sizeOf(ctx context.Context, dir string) (size int64) {
	_ = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil {
			if info, err := entry.Info(); err == nil {
				size += max(info.Size(), blockSize)
			}
		}
		return ctx.Err()
	})
	return size
}
