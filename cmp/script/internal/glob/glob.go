// Package glob has the stock sidecar's two pattern dialects, on an fs.FS.
//
// Stock joins the app's directory and the pattern, so that a directory called
// "[a]" becomes a part of the pattern. Here the directory is only ever a name.
package glob

import (
	"context"
	"errors"
	"io/fs"
	"path"
	"strings"
)

// A Pattern returns a path in the repository that it matches, or "" for none.
type Pattern interface {
	Find(ctx context.Context, repo fs.FS, appPath string) (string, error)
}

// relative cleans a pattern as joining it to a directory does: "./x", "/x" and
// "x/" all mean "x".
func relative(pattern string) string { return path.Clean("./" + pattern) }

// splitClimb cuts a clean pattern after its leading ".." elements.
func splitClimb(pattern string) (climb string, rest []string) {
	rest = strings.Split(pattern, "/")
	for len(rest) > 0 && (rest[0] == ".." || rest[0] == ".") {
		climb, rest = path.Join(climb, rest[0]), rest[1:]
	}
	return climb, rest
}

// lookUp returns nil for whatever makes a name lead nowhere: a missing file, a
// link that loops, a file in place of a directory, a path above the root.
func lookUp(stat func(fs.FS, string) (fs.FileInfo, error), repo fs.FS, name string) (fs.FileInfo, error) {
	info, err := stat(repo, name)
	switch {
	case err == nil:
		return info, nil
	case errors.Is(err, fs.ErrPermission), errors.Is(err, fs.ErrClosed):
		return nil, err
	default:
		return nil, nil
	}
}

// list returns the entries of a directory, or of the one that a link leads to.
func list(ctx context.Context, repo fs.FS, dir string) ([]fs.DirEntry, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if info, err := lookUp(fs.Stat, repo, dir); info == nil || !info.IsDir() {
		return nil, err
	}
	return fs.ReadDir(repo, dir)
}
