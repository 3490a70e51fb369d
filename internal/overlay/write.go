package overlay

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	"github.com/cmpkit/cmpkit/internal/proc"
	"github.com/cmpkit/cmpkit/internal/units"
)

// A SecretError is a secret file that something would have written to disk.
type SecretError struct{ Path string }

func (e SecretError) Error() string {
	return fmt.Sprintf("%q is a secret file, which is never written to disk: read it from the request's files, or pass it on stdin", e.Path)
}

// Write copies files and whole directories into an empty one, with all that their
// links lead to. Everything keeps its path, and every link ends inside the copy:
// one that loops or leads out becomes a link to itself, which no glob overlooks.
func Write(ctx context.Context, files fs.FS, into *os.Root, keepModes bool, names ...string) error {
	w := &writer{files: files, into: into, keepModes: keepModes, written: make(map[string]bool)}
	for _, name := range names {
		if !fs.ValidPath(path.Clean(name)) {
			return pathError("open", name, ErrOutside)
		}
		if err := w.add(ctx, name, false); err != nil {
			return err
		}
	}
	return nil
}

// DiskSize estimates what Write would take, without what links lead to.
func DiskSize(files fs.FS, names ...string) (size int64) {
	const perEntry = 4 * units.KiB
	for _, name := range names {
		_ = fs.WalkDir(files, path.Clean(name), func(_ string, entry fs.DirEntry, err error) error {
			if err == nil {
				if info, err := entry.Info(); err == nil {
					size += perEntry + info.Size()
				}
			}
			return nil
		})
	}
	return size
}

type writer struct {
	files     fs.FS
	into      *os.Root
	keepModes bool
	written   map[string]bool
}

func (w *writer) add(ctx context.Context, name string, mayBeBroken bool) error {
	var links []string
	at, err := walk(w.files, name, walkOptions{followLast: true, allowMissing: mayBeBroken, followed: func(link string) { links = append(links, link) }})
	if err != nil && mayBeBroken {
		return w.addUnreadable(name)
	} else if err != nil {
		return pathError("open", name, err)
	}
	for _, link := range links {
		if err := w.addLink(link); err != nil {
			return err
		}
	}
	if at.info == nil {
		return nil
	}
	return w.addReal(ctx, at)
}

func (w *writer) addReal(ctx context.Context, at found) error {
	if first, err := w.claim(at.path); !first {
		return err
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	if !at.info.IsDir() {
		return w.addFile(at)
	}
	entries, err := fs.ReadDir(w.files, at.path)
	if err == nil {
		err = w.into.MkdirAll(at.path, 0o755)
	}
	for i := 0; i < len(entries) && err == nil; i++ {
		child := found{path: path.Join(at.path, entries[i].Name())}
		if entries[i].Type() == fs.ModeSymlink {
			err = w.add(ctx, child.path, true)
		} else if child.info, err = entryOf(w.files, child.path); err == nil {
			err = w.addReal(ctx, child)
		}
	}
	return err
}

func (w *writer) addFile(at found) error {
	if n, added := at.info.(*node); added && n.secret {
		return SecretError{at.path}
	}
	if !at.info.Mode().IsRegular() {
		return nil
	}
	mode := fs.FileMode(0o644)
	if w.keepModes {
		mode = at.info.Mode().Perm()
	}
	from, err := w.files.Open(at.path)
	if err != nil {
		return err
	}
	defer from.Close()
	return proc.WriteFile(w.into, at.path, mode, func(to io.Writer) error {
		_, err := io.Copy(to, from)
		return err
	})
}

func (w *writer) addLink(link string) error {
	if first, err := w.claim(link); !first {
		return err
	}
	end, err := walk(w.files, link, walkOptions{followLast: true, allowMissing: true})
	target, relErr := filepath.Rel(path.Dir(link), end.path)
	if err := errors.Join(err, relErr); err != nil {
		return pathError("open", link, err)
	}
	return w.into.Symlink(target, link)
}

func (w *writer) addUnreadable(link string) error {
	if first, err := w.claim(link); !first {
		return err
	}
	return w.into.Symlink(path.Base(link), link)
}

// claim reports whether name is still to be written, and makes its parent.
func (w *writer) claim(name string) (first bool, err error) {
	if w.written[name] {
		return false, nil
	}
	w.written[name] = true
	if parent := path.Dir(name); !w.written[parent] {
		err = w.into.MkdirAll(parent, 0o755)
	}
	return err == nil, err
}
