package tree

import (
	"io/fs"
	"os"
	"path"
	"path/filepath"
)

// Copy is a part of a Tree written to disk, for a program that needs real
// files. Everything keeps its path, and every link ends inside the copy.
type Copy struct {
	tree    *Tree
	dir     string
	written map[string]bool
}

// CopyTo returns an empty copy in dir, which must be absolute.
func (t *Tree) CopyTo(dir string) *Copy {
	return &Copy{tree: t, dir: dir, written: map[string]bool{}}
}

// Path returns where a path of the tree is on disk.
func (c *Copy) Path(name string) string {
	return filepath.Join(c.dir, filepath.FromSlash(name))
}

// Add writes a file or a whole directory, with all that its links lead to.
// Broken links below it, and git's own directory, are left out.
func (c *Copy) Add(name string) error {
	var links []string
	resolved, kind, err := c.tree.resolve(name, func(link string) { links = append(links, link) })
	if err != nil {
		return err
	}
	for _, link := range links {
		if err := c.addLink(link); err != nil {
			return err
		}
	}
	if first, err := c.claim(resolved); !first {
		return err
	}
	if kind.IsDir() {
		return c.addDir(resolved)
	}
	data, err := c.tree.ReadFile(resolved)
	if err != nil {
		return err
	}
	return os.WriteFile(c.Path(resolved), data, 0o600)
}

func (c *Copy) addDir(dir string) error {
	entries, err := c.tree.ReadDir(dir)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(c.Path(dir), 0o700); err != nil {
		return err
	}
	for _, entry := range entries {
		name := path.Join(dir, entry.Name)
		broken := entry.Type == fs.ModeSymlink && !c.tree.IsFile(name) && !c.tree.IsDir(name)
		if broken || entry.Name == ".git" {
			continue
		}
		if err := c.Add(name); err != nil {
			return err
		}
	}
	return nil
}

func (c *Copy) addLink(link string) error {
	if first, err := c.claim(link); !first {
		return err
	}
	target, _, err := c.tree.Resolve(link)
	if err != nil {
		return err
	}
	return os.Symlink(c.Path(target), c.Path(link))
}

// claim reports whether name is still to be written, and makes its parent.
func (c *Copy) claim(name string) (bool, error) {
	if c.written[name] {
		return false, nil
	}
	c.written[name] = true
	err := os.MkdirAll(c.Path(path.Dir(name)), 0o700)
	return err == nil, err
}
