package cue

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"
)

const defaultCacheSize = 256 << 20

// A moduleCache keeps downloads, one file each. CUE's own cache has no bound,
// and nothing can be removed from it while another process is loading. These
// files are written and read whole, so processes share them without a lock.
type moduleCache struct {
	dir     func() (string, error)
	maxSize int64 // zero means defaultCacheSize
}

// cached returns the parsed download for a key. It downloads only if the cache
// has no copy that parses.
func cached[T any](cache moduleCache, key string, download func() ([]byte, error), parse func([]byte) (T, error)) (T, error) {
	var none T
	dir, err := cache.dir()
	if err != nil {
		return none, err
	}
	name := filepath.Join(dir, fmt.Sprintf("%x", sha256.Sum256([]byte(key))))
	if data, err := os.ReadFile(name); err == nil {
		if parsed, err := parse(data); err == nil {
			_ = os.Chtimes(name, time.Time{}, time.Now()) // only orders eviction
			return parsed, nil
		}
	}

	data, err := download()
	if err != nil {
		return none, err
	}
	parsed, err := parse(data)
	if err != nil {
		return none, err
	}
	if err := errors.Join(writeAtomically(name, data), trim(dir, cmp.Or(cache.maxSize, defaultCacheSize))); err != nil {
		return none, fmt.Errorf("module cache: %w", err)
	}
	return parsed, nil
}

func writeAtomically(name string, data []byte) error {
	file, err := os.CreateTemp(filepath.Dir(name), "partial-")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	_, err = file.Write(data)
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	}
	return unlessGone(os.Rename(file.Name(), name))
}

// trim removes the files used longest ago, which in time include those that a
// killed process left half written.
func trim(dir string, maxSize int64) error {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	var files []fs.FileInfo
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil {
			files = append(files, info)
		}
	}
	slices.SortFunc(files, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	var size int64
	for _, file := range files {
		if size += file.Size(); size > maxSize {
			if err := unlessGone(os.Remove(filepath.Join(dir, file.Name()))); err != nil {
				return err
			}
		}
	}
	return nil
}

// unlessGone drops the error for a file that another render's trim has removed.
func unlessGone(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
