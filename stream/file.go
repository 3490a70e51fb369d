package stream

import (
	"io"
	"io/fs"
	"slices"
	"syscall"
	"time"
)

// fileInfo is both the FileInfo and the DirEntry of a node. Its name differs
// from the node's when a link led to it.
type fileInfo struct {
	name string
	node *node
}

func (i fileInfo) Name() string               { return i.name }
func (i fileInfo) Mode() fs.FileMode          { return i.node.mode }
func (i fileInfo) Type() fs.FileMode          { return i.node.mode.Type() }
func (i fileInfo) IsDir() bool                { return i.node.mode.IsDir() }
func (i fileInfo) Info() (fs.FileInfo, error) { return i, nil }
func (i fileInfo) String() string             { return fs.FormatFileInfo(i) }
func (fileInfo) ModTime() time.Time           { return time.Time{} }
func (fileInfo) Sys() any                     { return nil }

func (i fileInfo) Size() int64 {
	switch {
	case i.IsDir():
		return 0
	case i.node.isLink():
		return int64(len(i.node.link))
	default:
		return i.node.size
	}
}

type openFile struct {
	*io.SectionReader
	info fileInfo
}

func (f *openFile) Stat() (fs.FileInfo, error) { return f.info, nil }
func (*openFile) Close() error                 { return nil }

type openDir struct {
	info    fileInfo
	path    string
	entries func() []fs.DirEntry
	read    int
}

func (d *openDir) Stat() (fs.FileInfo, error) { return d.info, nil }
func (*openDir) Close() error                 { return nil }

func (d *openDir) Read([]byte) (int, error) {
	return 0, &fs.PathError{Op: "read", Path: d.path, Err: syscall.EISDIR}
}

func (d *openDir) ReadDir(count int) ([]fs.DirEntry, error) {
	unread := d.entries()[d.read:]
	if count > 0 {
		if len(unread) == 0 {
			return nil, io.EOF
		}
		unread = unread[:min(count, len(unread))]
	}
	d.read += len(unread)
	return slices.Clip(unread), nil
}
