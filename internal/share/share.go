// Package share hands a stream.Archive to another process of the same program.
// Package stream sets both functions, which keeps them out of its API.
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
)
