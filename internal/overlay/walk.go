package overlay

import (
	"errors"
	"io/fs"
	"path"
	"strings"
	"syscall"

	"github.com/cmpkit/cmpkit/stream"
)

// ErrOutside is a path or link that leads out of the repository.
var ErrOutside = stream.ErrEscapes

// maxLinks is how many the kernel follows in one path.
const maxLinks = 40

// found is where a path leads. Its path has no links, and its info is nil if
// nothing is there.
type found struct {
	path string
	info fs.FileInfo
}

type walkOptions struct {
	followLast, allowMissing bool
	// followed is told the real path of each link on the way.
	followed func(link string)
}

// walk resolves a path as the kernel does.
func walk(files fs.FS, name string, options walkOptions) (found, error) {
	at, links := found{path: "."}, 0
	for pending := strings.Split(name, "/"); len(pending) > 0; {
		part := pending[0]
		pending = pending[1:]
		switch {
		case at.info != nil && !at.info.IsDir():
			return found{}, syscall.ENOTDIR
		case part == ".." && at.path == ".":
			return found{}, ErrOutside
		}
		next := path.Join(at.path, part)
		info, err := entryOf(files, next)
		if errors.Is(err, fs.ErrNotExist) && options.allowMissing {
			at = found{path: next}
			continue
		}
		if err != nil {
			return found{}, err
		}
		if info.Mode().Type() != fs.ModeSymlink || len(pending) == 0 && !options.followLast {
			at = found{next, info}
			continue
		}
		target, err := linkOf(files, next)
		switch links++; {
		case err != nil:
			return found{}, err
		case links > maxLinks:
			return found{}, syscall.ELOOP
		case path.IsAbs(target):
			return found{}, ErrOutside
		case options.followed != nil:
			options.followed(next)
		}
		pending = append(strings.Split(target, "/"), pending...)
	}
	return at, nil
}

// entryOf and linkOf take real paths, which an overlay need not resolve again.
func entryOf(files fs.FS, name string) (fs.FileInfo, error) {
	if o, ok := files.(*FS); ok {
		return o.entry(name)
	}
	return fs.Lstat(files, name)
}

func linkOf(files fs.FS, name string) (string, error) {
	if o, ok := files.(*FS); ok {
		var n *node
		if n, files = o.holder(name); n != nil {
			return n.link, nil
		}
	}
	return fs.ReadLink(files, name)
}

// Trace returns the real path that a name leads to, whether or not anything is there,
// and the real paths of the links on the way. Info is nil if nothing is there.
func Trace(files fs.FS, name string, followLast bool) (end string, info fs.FileInfo, links []string, err error) {
	at, err := walk(files, name, walkOptions{followLast: followLast, allowMissing: true, followed: func(link string) { links = append(links, link) }})
	return at.path, at.info, links, err
}
