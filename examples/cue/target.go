package cue

import (
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"cuelang.org/go/cue/ast"
)

// A target is the package to render.
type target struct {
	dir  string // relative to the repository's root
	name string // empty for the directory's only package
}

// parseTarget reads the package parameter: NAME, :NAME, ./DIR or ./DIR:NAME.
func parseTarget(repo fs.FS, appPath, text string) (target, error) {
	dir, name, qualified := strings.Cut(text, ":")
	if !qualified && ast.IsValidIdent(text) {
		dir, name = "", text
	}
	if name != "" && !ast.IsValidIdent(name) {
		return target{}, fmt.Errorf("parameter package: %q is not a package name", name)
	}
	if first, _, _ := strings.Cut(dir, "/"); dir != "" && first != "." && first != ".." {
		return target{}, fmt.Errorf("parameter package: %q is neither a package name nor a directory that starts with ./ or ../", text)
	}
	joined := path.Join(appPath, dir)
	if !fs.ValidPath(joined) {
		return target{}, fmt.Errorf("parameter package: %q is outside the repository", text)
	}
	entries, err := fs.ReadDir(repo, joined)
	if err != nil {
		return target{}, fmt.Errorf("parameter package: no directory %q can be read: %w", joined, err)
	}
	if !slices.ContainsFunc(entries, isCUEFile) {
		return target{}, fmt.Errorf("directory %q has no CUE file; set the package parameter to one that has, as ./DIR", joined)
	}
	return target{dir: joined, name: name}, nil
}
