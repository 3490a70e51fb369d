// Package tree is the only view of files that a render has: the repository,
// with installed vendor directories laid over it. Links may cross between the
// two, which is why they are resolved here, but never lead out.
package tree

import (
	"errors"
	"io/fs"
	"path"
	"strings"
)

// ErrOutside reports a path or link that leads out of the repository.
var ErrOutside = errors.New("path leads outside the repository")

var (
	errLinkLoop = errors.New("too many levels of symbolic links")
	errIsDir    = errors.New("is a directory")
)

const maxLinks = 40

// Tree reads files by their slash-separated path from the repository's root.
type Tree struct {
	repo   fs.FS
	mounts map[string]*Node
}

// Entry is one name in a directory. Type is that of a link, not of its target.
type Entry struct {
	Name string
	Type fs.FileMode
}

// New returns a view of repo.
func New(repo fs.FS) *Tree {
	return &Tree{repo: repo, mounts: map[string]*Node{}}
}

// Of returns a view of dir alone.
func Of(dir *Node) *Tree {
	return &Tree{mounts: map[string]*Node{".": dir}}
}

// Mount shows dir in place of name, whose parent must be a resolved path.
func (t *Tree) Mount(name string, dir *Node) { t.mounts[name] = dir }

// Resolve follows every link in name. It returns the real path and its type.
func (t *Tree) Resolve(name string) (string, fs.FileMode, error) {
	return t.resolve(name, func(string) {})
}

// IsFile reports whether name leads to a regular file.
func (t *Tree) IsFile(name string) bool {
	_, kind, err := t.Resolve(name)
	return err == nil && kind.IsRegular()
}

// IsDir reports whether name leads to a directory.
func (t *Tree) IsDir(name string) bool {
	_, kind, err := t.Resolve(name)
	return err == nil && kind.IsDir()
}

// ReadFile returns a file's content, which the caller must not change.
func (t *Tree) ReadFile(name string) ([]byte, error) {
	resolved, kind, err := t.Resolve(name)
	if err != nil {
		return nil, err
	}
	if kind.IsDir() {
		return nil, &fs.PathError{Op: "read", Path: name, Err: errIsDir}
	}
	if node, _ := t.mounted(resolved); node != nil {
		return node.data, nil
	}
	return fs.ReadFile(t.repo, resolved)
}

// ReadDir lists a directory in name order.
func (t *Tree) ReadDir(name string) ([]Entry, error) {
	resolved, _, err := t.Resolve(name)
	if err != nil {
		return nil, err
	}
	if node, _ := t.mounted(resolved); node != nil {
		return node.entries(), nil
	}
	listed, err := fs.ReadDir(t.repo, resolved)
	if err != nil {
		return nil, err
	}
	listing := Dir()
	for _, entry := range listed {
		listing.Put(entry.Name(), &Node{kind: entry.Type()})
	}
	for mountPoint, dir := range t.mounts {
		if path.Dir(mountPoint) == resolved {
			listing.Put(path.Base(mountPoint), dir)
		}
	}
	return listing.entries(), nil
}

// resolve is Resolve, and reports the real path of each link that it follows.
func (t *Tree) resolve(name string, followed func(link string)) (string, fs.FileMode, error) {
	fail := func(err error) (string, fs.FileMode, error) {
		if inner, ok := errors.AsType[*fs.PathError](err); ok {
			err = inner.Err
		}
		return "", 0, &fs.PathError{Op: "open", Path: name, Err: err}
	}
	if path.IsAbs(name) {
		return fail(ErrOutside)
	}
	current, kind, links := ".", fs.ModeDir, 0
	for pending := strings.Split(name, "/"); len(pending) > 0; {
		part := pending[0]
		pending = pending[1:]
		if !kind.IsDir() {
			return fail(fs.ErrNotExist)
		}
		if part == ".." && current == "." {
			return fail(ErrOutside)
		}
		next := path.Join(current, part)
		nextKind, target, err := t.lstat(next)
		if err != nil {
			return fail(err)
		}
		if nextKind != fs.ModeSymlink {
			current, kind = next, nextKind
			continue
		}
		if links++; links > maxLinks {
			return fail(errLinkLoop)
		}
		if path.IsAbs(target) {
			return fail(ErrOutside)
		}
		followed(next)
		pending = append(strings.Split(target, "/"), pending...)
	}
	return current, kind, nil
}

// lstat returns the type of a path whose parent is resolved, and a link's target.
func (t *Tree) lstat(name string) (kind fs.FileMode, target string, err error) {
	if node, covered := t.mounted(name); covered {
		switch {
		case node == nil:
			return 0, "", fs.ErrNotExist
		case node.kind == fs.ModeSymlink:
			return node.kind, string(node.data), nil
		}
		return node.kind, "", nil
	}
	info, err := fs.Lstat(t.repo, name)
	if err != nil {
		return 0, "", err
	}
	if kind = info.Mode().Type(); kind == fs.ModeSymlink {
		target, err = fs.ReadLink(t.repo, name)
	}
	return kind, target, err
}

// mounted looks a path up in the innermost mount that covers it.
func (t *Tree) mounted(name string) (node *Node, covered bool) {
	if len(t.mounts) == 0 {
		return nil, false
	}
	for dir, below := name, "."; ; dir, below = path.Dir(dir), path.Join(path.Base(dir), below) {
		if root, ok := t.mounts[dir]; ok {
			return root.Get(below), true
		}
		if dir == "." {
			return nil, false
		}
	}
}
