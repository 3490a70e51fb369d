// Package workdir keeps a server's temporary files in a directory of its own,
// and deletes them without holding up replies.
package workdir

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
)

const (
	prefix = "cmpkit-work-"
	// lockName is held locked while its server lives. It also tells our
	// directories from anyone else's.
	lockName = ".cmpkit-lock"
	// backlog bounds the directories that wait to be deleted.
	backlog = 8
)

// A Dir is made on first use, so a server whose plugins stay in memory needs no
// writable disk.
type Dir struct {
	base string

	mu   sync.Mutex
	path string
	lock *os.File

	waiting  chan struct{}
	deleting sync.Mutex
}

// New returns a work directory under base.
func New(base string) *Dir { return &Dir{base: base, waiting: make(chan struct{}, backlog)} }

// Path returns the directory, making it if it is not there.
func (d *Dir) Path() (string, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.lock != nil {
		if _, err := os.Lstat(d.path); err == nil {
			return d.path, nil
		}
		_ = d.lock.Close()
		d.lock = nil
	}
	if err := d.create(); err != nil {
		return "", fmt.Errorf("the work directory is not usable (mount a writable volume at %s, or set ARGOCD_CMP_WORKDIR): %w", d.base, err)
	}
	return d.path, nil
}

func (d *Dir) create() error {
	if err := os.MkdirAll(d.base, 0o700); err != nil {
		return err
	}
	// Commands see the real path, and compare it with the ones that we give them.
	base, err := filepath.Abs(d.base)
	if err == nil {
		base, err = filepath.EvalSymlinks(base)
	}
	if err != nil {
		return err
	}
	if d.path, err = os.MkdirTemp(base, prefix); err != nil {
		return err
	}
	if d.lock, err = createLocked(filepath.Join(d.path, lockName)); err != nil {
		return errors.Join(err, os.RemoveAll(d.path))
	}
	return nil
}

// Reserve returns a new name in the directory, and does not create it.
func (d *Dir) Reserve() (string, error) {
	dir, err := d.Path()
	if err != nil {
		return "", err
	}
	return filepath.Join(dir, rand.Text()[:16]), nil
}

// Discard deletes a reserved path in the background. When the backlog is full it
// waits, so that the disk cannot fill with finished work.
func (d *Dir) Discard(path string, failed func(error)) {
	if _, err := os.Lstat(path); err != nil {
		return
	}
	d.waiting <- struct{}{}
	go func() {
		defer func() { <-d.waiting }()
		d.deleting.Lock()
		defer d.deleting.Unlock()
		if err := RemoveAll(path); err != nil {
			failed(err)
		}
	}()
}

// AwaitBacklog waits as Discard does, for a caller that leaves Discard to another goroutine.
func (d *Dir) AwaitBacklog() {
	d.waiting <- struct{}{}
	<-d.waiting
}

// RemoveLeftovers deletes the directories of servers that were killed.
func (d *Dir) RemoveLeftovers() error {
	entries, _ := os.ReadDir(d.base)
	var errs []error
	for _, entry := range entries {
		dir := filepath.Join(d.base, entry.Name())
		if entry.IsDir() && strings.HasPrefix(entry.Name(), prefix) && isAbandoned(filepath.Join(dir, lockName)) {
			errs = append(errs, RemoveAll(dir))
		}
	}
	return errors.Join(errs...)
}

// Close deletes the directory.
func (d *Dir) Close() error {
	// Holding every place in the backlog means that no deletion is under way.
	for range backlog {
		d.waiting <- struct{}{}
	}
	defer func() {
		for range backlog {
			<-d.waiting
		}
	}()
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.lock == nil {
		return nil
	}
	_ = d.lock.Close()
	d.lock = nil
	return RemoveAll(d.path)
}

// RemoveAll is os.RemoveAll that also gets through read-only directories.
func RemoveAll(path string) error {
	if os.RemoveAll(path) == nil {
		return nil
	}
	_ = filepath.WalkDir(path, func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = os.Chmod(name, 0o700)
		}
		return nil
	})
	return os.RemoveAll(path)
}
