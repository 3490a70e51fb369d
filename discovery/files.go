package discovery

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"
	"syscall"

	"github.com/bmatcuk/doublestar/v4"
)

// FileName matches if the app's directory holds a file, directory or link of
// exactly that name. The name may be a path, and "../" leads towards the
// repository's root.
func FileName(name string) Matcher {
	return Func(func(_ context.Context, app Input) (Result, error) {
		if full := path.Join(".", app.AppPath, name); fs.ValidPath(full) {
			if _, err := fs.Lstat(app.Repo, full); err == nil {
				return Result{Matched: true, Reason: "found " + name}, nil
			} else if !isAbsent(err) {
				return Result{}, fmt.Errorf("looking for %s: %w", name, err)
			}
		}
		return Result{Reason: "found no " + name}, nil
	})
}

// Glob matches if a pattern matches a file, directory or link, relative to the
// app's directory. Patterns have *, ?, [a-z], {a,b}, and ** for any depth of
// directories, as in github.com/bmatcuk/doublestar. Wildcards match dotfiles
// and do not enter linked directories.
//
// It panics on a malformed pattern, so that the binary fails at start instead of
// leaving every app undecided.
func Glob(pattern string) Matcher {
	if !doublestar.ValidatePattern(pattern) {
		panic(fmt.Sprintf("discovery.Glob: the pattern %q is malformed", pattern))
	}
	return Func(func(ctx context.Context, app Input) (Result, error) {
		// The app's path is never part of the pattern: it may hold wildcards.
		dir, below := path.Clean(app.AppPath), path.Join(".", pattern)
		for strings.HasPrefix(below, "../") {
			dir, below = path.Join(dir, ".."), below[len("../"):]
		}
		none := Result{Reason: "nothing matches " + pattern}
		if !fs.ValidPath(dir) {
			return none, nil
		}
		var found string
		errFound := errors.New("found")
		err := doublestar.GlobWalk(globFS{ctx: ctx, repo: app.Repo, dir: dir}, below, func(name string, _ fs.DirEntry) error {
			found = name
			return errFound
		}, doublestar.WithFailOnIOErrors(), doublestar.WithNoFollow())
		switch {
		case errors.Is(err, errFound):
			return Result{Matched: true, Reason: fmt.Sprintf("%s matches %s", found, pattern)}, nil
		case err != nil:
			return Result{}, fmt.Errorf("glob %q: %w", pattern, err)
		default:
			return none, nil
		}
	})
}

// isAbsent tells a path that leads nowhere from a failure to look.
func isAbsent(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) || errors.Is(err, syscall.ELOOP)
}

// globFS is a directory of the repository that stops a walk when the context
// ends, and reports every path that leads nowhere as missing.
type globFS struct {
	ctx  context.Context
	repo fs.FS
	dir  string
}

func (g globFS) Open(name string) (fs.File, error) { return lookAt(g, name, fs.FS.Open) }

func (g globFS) Stat(name string) (fs.FileInfo, error) { return lookAt(g, name, fs.Stat) }

func (g globFS) ReadDir(name string) ([]fs.DirEntry, error) { return lookAt(g, name, fs.ReadDir) }

func lookAt[T any](g globFS, name string, look func(fs.FS, string) (T, error)) (T, error) {
	var none T
	if err := g.ctx.Err(); err != nil {
		return none, err
	}
	result, err := look(g.repo, path.Join(g.dir, name))
	if isAbsent(err) || errors.Is(err, fs.ErrInvalid) {
		return none, fs.ErrNotExist
	}
	return result, err
}
