package sops

import (
	"bytes"
	"context"
	"io/fs"
	"path"

	"github.com/cmpkit/cmpkit/stages/internal/repofile"
)

// openManifests decrypts the files that package directory would render.
func (a *app) openManifests(ctx context.Context, dir string, s settings) error {
	wanted, err := repofile.ManifestFilter(s.Include, s.Exclude)
	if err != nil {
		return nil //nolint:nilerr // The plugin names the parameter.
	}
	files := a.req.Files()
	return fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && name != "." && !s.Recurse:
			return fs.SkipDir
		case entry.IsDir(), !wanted(name), path.Ext(name) == ".jsonnet":
			return nil
		}
		return a.openIf(ctx, path.Join(dir, name), func(file *encrypted) bool {
			text, _ := fs.ReadFile(files, name)
			return file.isManifest() && !bytes.Contains(text, []byte(repofile.SkipMarker))
		})
	})
}
