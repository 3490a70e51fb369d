// Package bundle does the work of jb install, into memory.
//
// jsonnet-bundler's own package doesn't fit a server: it works in the process's
// directory, with its environment and terminal, cannot be cancelled, and
// follows a package's links out of it. The tests compare the two.
package bundle

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/cmpkit/cmpkit/examples/tanka/internal/project"
	"github.com/cmpkit/cmpkit/examples/tanka/internal/tree"
)

const (
	lockFile          = "jsonnetfile.lock.json"
	parallelDownloads = 4
	maxPackages       = 1000
)

// Install mounts dir's vendor directory on files, unless it is committed.
func Install(ctx context.Context, files *tree.Tree, dir string, fetcher *Fetcher) error {
	dir, _, err := files.Resolve(dir)
	if err != nil {
		return err
	}
	vendorDir := path.Join(dir, "vendor")
	if isCommitted(files, vendorDir) {
		return nil
	}
	direct, legacyImports, err := readPackages(files, path.Join(dir, project.Jsonnetfile))
	if err != nil || len(direct) == 0 {
		return err
	}
	locks, err := readLocks(files, path.Join(dir, lockFile))
	if err != nil {
		return err
	}
	in := installation{
		files: files, fetcher: fetcher, locks: locks,
		vendorDir: vendorDir, vendor: tree.Dir(), expanded: map[string]bool{},
	}
	files.Mount(vendorDir, in.vendor)
	if err := in.install(ctx, direct); err != nil {
		return err
	}
	if legacyImports {
		in.linkLegacyNames()
	}
	return nil
}

// isCommitted doesn't count a directory that holds only the likes of .gitignore.
func isCommitted(files *tree.Tree, vendorDir string) bool {
	entries, _ := files.ReadDir(vendorDir)
	return slices.ContainsFunc(entries, func(entry tree.Entry) bool { return !strings.HasPrefix(entry.Name, ".") })
}

type installation struct {
	files     *tree.Tree
	fetcher   *Fetcher
	locks     map[string]dependency
	vendorDir string
	vendor    *tree.Node
	settled   []pkg           // in jb's order, in which the first version of a package wins
	expanded  map[string]bool // packages whose own dependencies have been taken up
}

// install settles one jsonnetfile's packages, then the packages of each.
func (in *installation) install(ctx context.Context, packages []pkg) error {
	known := len(in.settled)
	for _, p := range packages {
		if _, ok := in.find(p.name); ok {
			continue
		}
		if lock, ok := in.locks[p.name]; ok {
			p.version, p.sum = cmp.Or(lock.Version, p.version), lock.Sum
		}
		if in.settled = append(in.settled, p); len(in.settled) > maxPackages {
			return fmt.Errorf("the project has more than %d dependencies", maxPackages)
		}
	}
	if err := in.place(ctx, in.settled[known:]); err != nil {
		return err
	}
	for _, p := range packages {
		if p, _ = in.find(p.name); p.single || in.expanded[p.name] {
			continue
		}
		in.expanded[p.name] = true
		dir, _, err := in.files.Resolve(path.Join(in.vendorDir, p.name))
		if err != nil {
			return err
		}
		nested, _, err := readPackages(in.files, path.Join(dir, project.Jsonnetfile))
		if err != nil {
			return err
		}
		if err := in.install(ctx, nested); err != nil {
			return err
		}
	}
	return nil
}

func (in *installation) find(name string) (pkg, bool) {
	for _, p := range in.settled {
		if p.name == name {
			return p, true
		}
	}
	return pkg{}, false
}

// place fetches packages side by side, and puts them into vendor in order.
func (in *installation) place(ctx context.Context, packages []pkg) error {
	nodes := make([]*tree.Node, len(packages))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelDownloads)
	for i, p := range packages {
		group.Go(func() (err error) {
			if nodes[i], err = in.obtain(ctx, p); err != nil {
				return fmt.Errorf("dependency %s: %w", p.name, err)
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	for i, p := range packages {
		in.vendor.Put(p.name, nodes[i])
	}
	return nil
}

func (in *installation) obtain(ctx context.Context, p pkg) (*tree.Node, error) {
	if p.local == "" {
		return in.fetcher.fetch(ctx, p)
	}
	if !in.files.IsDir(p.local) {
		return nil, fmt.Errorf("local directory %s does not exist", p.local)
	}
	return tree.Link(project.Relative(in.vendorDir, p.local)), nil
}

// linkLegacyNames gives each git package its short name, unless that is taken.
func (in *installation) linkLegacyNames() {
	for _, p := range in.settled {
		if p.local == "" && in.vendor.Get(p.legacyName) == nil {
			in.vendor.Put(p.legacyName, tree.Link(project.Relative(path.Dir(p.legacyName), p.name)))
		}
	}
}
