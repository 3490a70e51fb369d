package sops

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"helm.sh/helm/v4/pkg/ignore"

	"github.com/cmpkit/cmpkit/params"
)

// secretsURL matches helm-secrets' forms: the scheme, ? for a file that may be absent,
// a backend, and a key's location. That location is not used, since no Application
// may choose a key.
var secretsURL = regexp.MustCompile(`^(?:secrets://(\?)?(?:sops!)?|secrets\+(?:age|gpg)-import(?:-kubernetes)?://(\?)?(?:sops!)?[^?]+\?)([^!:]+)$`)

func (a *app) openChart(ctx context.Context, dir string, s settings) error {
	valueFiles, setFile := []string{}, make(map[string]string)
	for _, entry := range s.ValueFiles {
		plain, err := a.openValueFile(ctx, entry, true)
		if err != nil {
			return fmt.Errorf("value-files: %w", err)
		}
		if plain != "" {
			valueFiles = append(valueFiles, plain)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(s.SetFile)) {
		plain, err := a.openValueFile(ctx, s.SetFile[key], false)
		if err != nil {
			return fmt.Errorf("set-file %s: %w", key, err)
		}
		if plain != "" {
			setFile[key] = plain
		}
	}
	if !slices.Equal(valueFiles, s.ValueFiles) {
		a.params = append(a.params, params.Value{Name: "value-files", Array: valueFiles})
	}
	if !maps.Equal(setFile, s.SetFile) {
		a.params = append(a.params, params.Value{Name: "set-file", Map: setFile})
	}
	if err := a.open(ctx, path.Join(dir, "values.yaml")); err != nil {
		return err
	}
	return a.openTemplates(ctx, dir)
}

// openValueFile returns the entry that Helm is to get, or "" for none.
func (a *app) openValueFile(ctx context.Context, entry string, globs bool) (string, error) {
	var optional bool
	if parts := secretsURL.FindStringSubmatch(entry); parts != nil {
		entry, optional = parts[3], parts[1]+parts[2] != ""
	} else if scheme, _, isURL := strings.Cut(entry, "://"); isURL && (scheme == "secrets" || strings.HasPrefix(scheme, "secrets+")) {
		return "", fmt.Errorf("%s:// is supported only for a sops file in the repository, as in secrets://secrets.yaml", scheme)
	}
	// One that may be absent is still an error if it could be in a part that was not sent.
	file, err := a.tree.Locate(a.req, entry, globs)
	if err != nil && optional {
		return "", err
	} else if err != nil || file.Remote {
		return entry, nil
	}
	var matches []string
	if file.Glob {
		matches, _ = doublestar.Glob(a.repo, file.Name)
	} else if _, err := fs.Stat(a.repo, file.Name); !errors.Is(err, fs.ErrNotExist) {
		matches = []string{file.Name}
	}
	for _, match := range matches {
		if err := a.open(ctx, match); err != nil {
			return "", err
		}
	}
	if optional && len(matches) == 0 {
		return "", nil
	}
	return entry, nil
}

// openTemplates decrypts the manifests among a chart's own templates.
func (a *app) openTemplates(ctx context.Context, dir string) error {
	text, _ := fs.ReadFile(a.repo, path.Join(dir, ignore.HelmIgnore))
	rules, err := ignore.Parse(bytes.NewReader(text))
	if err != nil {
		return nil //nolint:nilerr // Helm names the file.
	}
	rules.AddDefaults()
	return fs.WalkDir(a.req.Files(), "templates", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return nil //nolint:nilerr // A chart needs no templates.
		}
		info, err := entry.Info()
		switch ignored := err != nil || rules.Ignore(name, info); {
		case ignored && entry.IsDir():
			return fs.SkipDir
		case ignored || entry.IsDir():
			return nil
		}
		return a.openIf(ctx, path.Join(dir, name), (*encrypted).isManifest)
	})
}
