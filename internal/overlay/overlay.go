// Package overlay lays files over a repository, in memory. Links may cross between
// the two, which is why they are resolved here, but never lead out.
package overlay

import (
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"
	"syscall"
)

// An FS is a lower file system with additions. Directories merge; of anything
// else, the added one wins. Add before reading: only reads are safe concurrently.
type FS struct {
	lower func() fs.FS
	added map[string]*node
	// secret is the first secret file.
	secret string
}

var (
	_ fs.ReadDirFS  = (*FS)(nil)
	_ fs.ReadFileFS = (*FS)(nil)
	_ fs.ReadLinkFS = (*FS)(nil)
	_ fs.StatFS     = (*FS)(nil)
)

// Over returns an overlay on whatever lower returns at each read.
func Over(lower func() fs.FS) *FS {
	return &FS{lower: lower, added: map[string]*node{".": newDir(".")}}
}

// AddFile adds a file, and the directories on the way to it.
func (o *FS) AddFile(name string, data []byte, secret bool) error {
	dir, err := o.makeDir(path.Dir(name))
	if err == nil && (name == "." || !fs.ValidPath(name)) {
		err = fs.ErrInvalid
	}
	if err != nil {
		return pathError("add", name, err)
	}
	o.put(dir, &node{name: path.Base(name), mode: 0o644, size: int64(len(data)), data: data, secret: secret})
	return nil
}

// AddDir adds a tree, whose files are read from it when they are needed.
func (o *FS) AddDir(name string, files fs.FS) error {
	if err := o.addDir(name, files, "."); err != nil {
		return pathError("add", name, err)
	}
	return nil
}

func (o *FS) addDir(name string, files fs.FS, from string) error {
	dir, err := o.makeDir(name)
	if err != nil {
		return err
	}
	entries, err := fs.ReadDir(files, from)
	for _, entry := range entries {
		if err != nil {
			break
		}
		source := path.Join(from, entry.Name())
		var info fs.FileInfo
		switch info, err = entry.Info(); {
		case err != nil:
		case entry.IsDir():
			err = o.addDir(path.Join(dir, entry.Name()), files, source)
		case entry.Type() == fs.ModeSymlink:
			var target string
			target, err = fs.ReadLink(files, source)
			o.put(dir, &node{name: entry.Name(), mode: fs.ModeSymlink | fs.ModePerm, size: int64(len(target)), link: target})
		case entry.Type().IsRegular():
			// The tree may be a part of another overlay.
			original, added := info.(*node)
			o.put(dir, &node{name: entry.Name(), mode: info.Mode().Perm() | 0o600, size: info.Size(), from: files, source: source, secret: added && original.secret})
		}
	}
	return err
}

// makeDir returns the real path of a directory that is now among the additions.
func (o *FS) makeDir(name string) (string, error) {
	if !fs.ValidPath(name) {
		return "", ErrOutside
	}
	found, err := walk(o, name, walkOptions{followLast: true, allowMissing: true})
	if err == nil && found.info != nil && !found.info.IsDir() {
		err = syscall.ENOTDIR
	}
	if err != nil {
		return "", err
	}
	at := "."
	for part := range strings.SplitSeq(found.path, "/") {
		if next := path.Join(at, part); o.added[next] == nil {
			o.put(at, newDir(part))
		}
		at = path.Join(at, part)
	}
	return at, nil
}

func (o *FS) put(dir string, n *node) {
	o.added[dir].children[n.name], o.added[path.Join(dir, n.name)] = n, n
	if n.secret && o.secret == "" {
		o.secret = path.Join(dir, n.name)
	}
}

// Secret returns a secret file of this overlay or one below it, or "".
func (o *FS) Secret() string {
	if lower, ok := o.lower().(*FS); ok && o.secret == "" {
		return lower.Secret()
	}
	return o.secret
}

// entry describes a path that has no links before its last part.
func (o *FS) entry(name string) (fs.FileInfo, error) {
	if n := o.added[name]; n != nil {
		return n, nil
	}
	return entryOf(o.lower(), name)
}

// holder returns the file system that has a real path, unless it is an added node.
func (o *FS) holder(name string) (*node, fs.FS) {
	if n := o.added[name]; n != nil {
		return n, nil
	}
	lower := o.lower()
	if below, ok := lower.(*FS); ok {
		return below.holder(name)
	}
	return nil, lower
}

func (o *FS) find(op, name string, followLast bool) (found, error) {
	if !fs.ValidPath(strings.ToValidUTF8(name, "_")) {
		return found{}, pathError(op, name, fs.ErrInvalid)
	}
	at, err := walk(o, name, walkOptions{followLast: followLast})
	if err != nil {
		return at, pathError(op, name, err)
	}
	at.info = renamed{at.info, path.Base(name)}
	return at, nil
}

// Stat follows links.
func (o *FS) Stat(name string) (fs.FileInfo, error) {
	at, err := o.find("stat", name, true)
	return at.info, err
}

// Lstat describes a link itself.
func (o *FS) Lstat(name string) (fs.FileInfo, error) {
	at, err := o.find("lstat", name, false)
	return at.info, err
}

// ReadLink returns a link's text.
func (o *FS) ReadLink(name string) (string, error) {
	at, err := o.find("readlink", name, false)
	if err != nil {
		return "", err
	}
	if at.info.Mode().Type() != fs.ModeSymlink {
		return "", pathError("readlink", name, fs.ErrInvalid)
	}
	return linkOf(o, at.path)
}

// ReadFile returns a copy of a file's contents.
func (o *FS) ReadFile(name string) ([]byte, error) {
	at, err := o.find("open", name, true)
	if err != nil {
		return nil, err
	}
	switch n, lower := o.holder(at.path); {
	case at.info.IsDir():
		return nil, pathError("read", name, syscall.EISDIR)
	case n == nil:
		return fs.ReadFile(lower, at.path)
	case n.from != nil:
		return fs.ReadFile(n.from, n.source)
	default:
		return append([]byte{}, n.data...), nil
	}
}

// ReadDir lists a directory in name order.
func (o *FS) ReadDir(name string) ([]fs.DirEntry, error) {
	at, err := o.find("open", name, true)
	if err != nil {
		return nil, err
	}
	if !at.info.IsDir() {
		return nil, pathError("readdir", name, syscall.ENOTDIR)
	}
	entries, err := fs.ReadDir(o.lower(), at.path)
	dir := o.added[at.path]
	if dir == nil || err != nil && !errors.Is(err, fs.ErrNotExist) {
		return entries, err
	}
	entries = slices.DeleteFunc(entries, func(entry fs.DirEntry) bool { return dir.children[entry.Name()] != nil })
	for _, child := range dir.children {
		entries = append(entries, fs.FileInfoToDirEntry(child))
	}
	slices.SortFunc(entries, func(a, b fs.DirEntry) int { return strings.Compare(a.Name(), b.Name()) })
	return entries, nil
}

// Open follows links.
func (o *FS) Open(name string) (fs.File, error) {
	at, err := o.find("open", name, true)
	if err != nil {
		return nil, err
	}
	if at.info.IsDir() {
		entries, err := o.ReadDir(name)
		return &openDir{info: at.info, unread: entries}, err
	}
	switch n, lower := o.holder(at.path); {
	case n == nil && at.path == name:
		return lower.Open(name)
	case n != nil && n.from == nil:
		return newOpenFile(at.info, n.data), nil
	}
	// Another file system would give it the name of the link's target.
	data, err := o.ReadFile(name)
	return newOpenFile(at.info, data), err
}

func pathError(op, name string, err error) error {
	if inner, ok := errors.AsType[*fs.PathError](err); ok {
		err = inner.Err
	}
	return &fs.PathError{Op: op, Path: name, Err: err}
}
