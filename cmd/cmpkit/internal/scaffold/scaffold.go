// Package scaffold writes a new plugin module.
package scaffold

import (
	"bytes"
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"text/template"
)

//go:embed all:template
var embedded embed.FS

// A Module is a plugin to write.
type Module struct {
	// Name must pass CheckName, since it goes into source code and YAML.
	Name string
	// Path is the module's path, which the go command checks.
	Path string
	Dir  string
	SDK  SDK
}

// maxName leaves room for the suffix of a volume's name, which may have 63 characters.
const maxName = 40

var namePattern = regexp.MustCompile(`^[a-z]([-a-z0-9]*[a-z0-9])?$`)

// CheckName accepts what can name a container, a file and a plugin at once.
func CheckName(name string) error {
	if !namePattern.MatchString(name) || len(name) > maxName {
		return fmt.Errorf("%q cannot name a plugin: use up to %d lower-case letters, digits and inner hyphens, starting with a letter; --dir and --module set the place", name, maxName)
	}
	if slices.Contains([]string{"deploy", "sample", "testdata", "vendor"}, name) {
		return fmt.Errorf("%q cannot name a plugin: its binary would clash with the module's directory of that name", name)
	}
	return nil
}

// Write writes the module and resolves its dependencies. On an error it leaves
// nothing behind, so that the same command can be tried again.
func (m Module) Write(ctx context.Context) (err error) {
	if err := CheckName(m.Name); err != nil {
		return err
	}
	existing, err := os.ReadDir(m.Dir)
	isNew := errors.Is(err, fs.ErrNotExist)
	switch {
	case err != nil && !isNew:
		return err
	case len(existing) > 1 || len(existing) == 1 && existing[0].Name() != ".git":
		return fmt.Errorf("%s is not empty; choose another name, or --dir", m.Dir)
	}
	defer func() {
		if err != nil {
			m.remove(isNew)
		}
	}()
	if err := m.writeFiles(); err != nil {
		return err
	}
	return m.resolve(ctx)
}

func (m Module) writeFiles() error {
	files, _ := fs.Sub(embedded, "template") // the name is valid
	return fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		target := filepath.Join(m.Dir, m.targetOf(name))
		if entry.IsDir() {
			return os.MkdirAll(target, 0o755)
		}
		parsed, err := template.ParseFS(files, name)
		if err != nil {
			return err
		}
		var text bytes.Buffer
		if err := parsed.Execute(&text, m); err != nil {
			return err
		}
		return os.WriteFile(target, text.Bytes(), 0o644)
	})
}

func (m Module) targetOf(template string) string {
	return filepath.FromSlash(strings.ReplaceAll(strings.TrimSuffix(template, ".tmpl"), "NAME", m.Name))
}

// remove deletes only what Write makes.
func (m Module) remove(dirToo bool) {
	entries, _ := embedded.ReadDir("template")
	names := []string{"go.mod", "go.sum"}
	for _, entry := range entries {
		names = append(names, m.targetOf(entry.Name()))
	}
	for _, name := range names {
		_ = os.RemoveAll(filepath.Join(m.Dir, name))
	}
	if dirToo {
		_ = os.Remove(m.Dir)
	}
}
