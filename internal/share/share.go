// Package share has what only our server needs of package stream, above all handing
// an Archive to another process. Package stream sets the functions, which keeps them out of its API.
package share

import (
	"io/fs"
	"os"
)

var (
	// Describe returns what Attach needs: a description of the tree, and up to two
	// files to pass by descriptor. The files still belong to the archive.
	Describe func(archive fs.FS) (tree []byte, files []*os.File)
	// Attach opens a described archive. Closing it closes the files. The
	// description is trusted: it is not checked as an upload is.
	Attach func(tree []byte, files []*os.File) (archive fs.FS, err error)
	// DiskSize estimates what an archive takes once it is extracted.
	DiskSize func(archive fs.FS) int64
	// Inspect opens up a *stream.Store.
	Inspect func(store any) Store
)

// A Store is a stream.Store.
type Store interface {
	// DropIdle reports whether there was any idle archive.
	DropIdle() bool
	// LeaveHalf says, before any upload, that copies on disk have no room but MaxSpill's.
	LeaveHalf()
	// Use returns the bytes of its indexes, and of what it has spilled.
	Use() (heap, disk int64)
}
