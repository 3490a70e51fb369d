package sops

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"path"
	"slices"

	"github.com/gobwas/glob"
)

// openManifests decrypts the files that package directory would render.
func (a *app) openManifests(ctx context.Context, dir string, s settings) error {
	include, includeErr := glob.Compile(s.Include)
	exclude, excludeErr := glob.Compile(s.Exclude)
	if errors.Join(includeErr, excludeErr) != nil {
		return nil //nolint:nilerr // The plugin names the parameter.
	}
	files := a.req.Files()
	return fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && name != "." && !s.Recurse:
			return fs.SkipDir
		case entry.IsDir(), !slices.Contains([]string{".yaml", ".yml", ".json"}, path.Ext(name)),
			s.Include != "" && !include.Match(name), s.Exclude != "" && exclude.Match(name):
			return nil
		}
		return a.openIf(ctx, path.Join(dir, name), func(file *encrypted) bool {
			text, _ := fs.ReadFile(files, name)
			return file.isManifest() && !bytes.Contains(text, []byte("+argocd:skip-file-rendering"))
		})
	})
}
