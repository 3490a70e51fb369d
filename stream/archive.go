package stream

import (
	"io"
	"io/fs"
	"path"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
)

// An Archive is a verified upload as a read-only file system, safe for
// concurrent use. Files have the modes that were sent, and no times.
type Archive struct {
	*stored
	cached bool
	closed atomic.Bool
}

var (
	_ fs.ReadDirFS  = (*Archive)(nil)
	_ fs.ReadFileFS = (*Archive)(nil)
	_ fs.ReadLinkFS = (*Archive)(nil)
	_ fs.StatFS     = (*Archive)(nil)
)

// Cached reports whether the store already had this upload.
func (a *Archive) Cached() bool { return a.cached }

// Close gives the archive back to its store. Later calls fail with [fs.ErrClosed].
func (a *Archive) Close() error {
	switch {
	case a.closed.Swap(true):
	case a.contents.store != nil:
		a.contents.store.release(a.stored)
	default:
		a.contents.close()
	}
	return nil
}

func (a *Archive) find(op, name string, followLast bool) (int32, error) {
	var id int32
	var err error
	switch {
	case a.closed.Load():
		err = fs.ErrClosed
	// Git allows names that are not UTF-8, so whatever is listed can be opened.
	case !fs.ValidPath(strings.ToValidUTF8(name, "_")):
		err = fs.ErrInvalid
	default:
		id, err = a.index.lookUp(name, followLast)
	}
	if err != nil {
		return 0, &fs.PathError{Op: op, Path: name, Err: err}
	}
	return id, nil
}

func (a *Archive) info(id int32, name string) fileInfo {
	return fileInfo{name: path.Base(name), node: &a.index.nodes[id]}
}

func (a *Archive) section(n *node) *io.SectionReader {
	return io.NewSectionReader(a.contents, n.offset, n.size)
}

func (a *Archive) checkKept(file *node) error {
	if file.offset == unreadable {
		return a.contents.lost
	}
	return nil
}

func (a *Archive) entries(dir int32) []fs.DirEntry {
	children := a.index.list(dir)
	infos := make([]fileInfo, len(children))
	entries := make([]fs.DirEntry, len(children))
	for i, id := range children {
		infos[i] = fileInfo{name: a.index.nodes[id].name, node: &a.index.nodes[id]}
		entries[i] = &infos[i]
	}
	return entries
}

// Open opens a file or directory, following links. A file is also an
// [io.Seeker] and an [io.ReaderAt].
func (a *Archive) Open(name string) (fs.File, error) {
	id, err := a.find("open", name, true)
	if err != nil {
		return nil, err
	}
	info := a.info(id, name)
	if info.IsDir() {
		return &openDir{info: info, path: name, entries: sync.OnceValue(func() []fs.DirEntry { return a.entries(id) })}, nil
	}
	if err := a.checkKept(info.node); err != nil {
		return nil, &fs.PathError{Op: "open", Path: name, Err: err}
	}
	return &openFile{SectionReader: a.section(info.node), info: info}, nil
}

// ReadFile returns a copy of a file's contents.
func (a *Archive) ReadFile(name string) ([]byte, error) {
	id, err := a.find("open", name, true)
	if err != nil {
		return nil, err
	}
	file := &a.index.nodes[id]
	if file.mode.IsDir() {
		return nil, &fs.PathError{Op: "read", Path: name, Err: syscall.EISDIR}
	}
	if err := a.checkKept(file); err != nil {
		return nil, &fs.PathError{Op: "open", Path: name, Err: err}
	}
	data := make([]byte, file.size)
	if _, err := a.contents.ReadAt(data, file.offset); err != nil {
		return nil, &fs.PathError{Op: "read", Path: name, Err: err}
	}
	return data, nil
}

// ReadDir lists a directory in name order.
func (a *Archive) ReadDir(name string) ([]fs.DirEntry, error) {
	id, err := a.find("open", name, true)
	if err != nil {
		return nil, err
	}
	if !a.index.nodes[id].mode.IsDir() {
		return nil, &fs.PathError{Op: "readdir", Path: name, Err: syscall.ENOTDIR}
	}
	return a.entries(id), nil
}

// Stat describes a file, following links.
func (a *Archive) Stat(name string) (fs.FileInfo, error) { return a.stat("stat", name, true) }

// Lstat describes a file, or a link itself.
func (a *Archive) Lstat(name string) (fs.FileInfo, error) { return a.stat("lstat", name, false) }

func (a *Archive) stat(op, name string, followLast bool) (fs.FileInfo, error) {
	id, err := a.find(op, name, followLast)
	if err != nil {
		return nil, err
	}
	return a.info(id, name), nil
}

// ReadLink returns a link's text as it was sent.
func (a *Archive) ReadLink(name string) (string, error) {
	id, err := a.find("readlink", name, false)
	if err != nil {
		return "", err
	}
	if !a.index.nodes[id].isLink() {
		return "", &fs.PathError{Op: "readlink", Path: name, Err: fs.ErrInvalid}
	}
	return a.index.nodes[id].link, nil
}
