package sops

import (
	"context"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/konfig"

	"github.com/cmpkit/cmpkit/cmp"
	"github.com/cmpkit/cmpkit/params"
	"github.com/cmpkit/cmpkit/stages/internal/repofile"
)

// maxLinks is Linux's bound on the links in one path.
const maxLinks = 40

// An app is one request's search for the encrypted files that it uses. The search
// passes over what is absent or malformed, of which the plugin can say more.
type app struct {
	req  *cmp.Request
	repo fs.FS
	tree repofile.Tree

	// opened and params are what the derived request changes.
	opened map[string][]byte
	params params.Values
	// visited has the kustomizations' directories.
	visited map[string]bool
}

// settings are the parameters that name files, or choose among them.
type settings struct {
	ValueFiles []string          `param:"value-files"`
	SetFile    map[string]string `param:"set-file"`
	Components []string          `param:"components"`
	Patches    string            `param:"patches"`
	Recurse    bool              `param:"recurse"`
	Include    string            `param:"include"`
	Exclude    string            `param:"exclude"`
}

func newApp(req *cmp.Request) *app {
	return &app{req: req, repo: req.Repo(), tree: repofile.Of(req), opened: make(map[string][]byte), visited: make(map[string]bool)}
}

func (a *app) openAll(ctx context.Context) error {
	s, err := params.Decode[settings](a.req.Params, a.req.Env)
	if err != nil {
		return err
	}
	dir, _ := a.resolve(a.req.AppPath())
	isChart, isKustomization := a.isFile(path.Join(dir, "Chart.yaml")), a.kustomizationIn(dir) != ""
	if isChart {
		if err := a.openChart(ctx, dir, s); err != nil {
			return err
		}
	}
	if isKustomization {
		err = a.openKustomization(ctx, dir)
	} else if !isChart {
		err = a.openManifests(ctx, dir, s)
	}
	if err != nil {
		return err
	}
	return a.openEdits(ctx, dir, s)
}

func (a *app) isFile(name string) bool {
	info, err := fs.Stat(a.repo, name)
	return err == nil && !info.IsDir()
}

func (a *app) kustomizationIn(dir string) string {
	for _, name := range konfig.RecognizedKustomizationFileNames() {
		if name = path.Join(dir, name); a.isFile(name) {
			return name
		}
	}
	return ""
}

// resolve returns a name with no link in it, so that a file is decrypted once and in
// its own place. It is false for a name that is absent or leaves the repository.
func (a *app) resolve(name string) (string, bool) {
	done, rest := ".", strings.Split(name, "/")
	for links := 0; len(rest) > 0; {
		next := path.Join(done, rest[0])
		rest = rest[1:]
		info, err := fs.Lstat(a.repo, next)
		if err != nil {
			return "", false
		}
		if info.Mode().Type() != fs.ModeSymlink {
			done = next
			continue
		}
		target, err := fs.ReadLink(a.repo, next)
		if links++; err != nil || path.IsAbs(target) || links > maxLinks {
			return "", false
		}
		rest = slices.Concat(strings.Split(target, "/"), rest)
	}
	return done, true
}

// open decrypts a file for the plugin, if it is there and is encrypted.
func (a *app) open(ctx context.Context, name string) error {
	return a.openIf(ctx, name, func(*encrypted) bool { return true })
}

func (a *app) openIf(ctx context.Context, name string, wanted func(*encrypted) bool) error {
	name, found := a.resolve(name)
	if _, done := a.opened[name]; done || !found || ctx.Err() != nil {
		return ctx.Err()
	}
	text, err := fs.ReadFile(a.repo, name)
	if err != nil {
		return nil //nolint:nilerr // The plugin meets the same error.
	}
	file, err := load(name, text)
	if file != nil && wanted(file) {
		a.opened[name], err = file.decrypt(ctx, a.req)
	}
	if err != nil {
		return fmt.Errorf("decrypting %s: %w", a.show(name), err)
	}
	return nil
}

// read returns a file as the plugin will see it.
func (a *app) read(ctx context.Context, name string) ([]byte, error) {
	if err := a.open(ctx, name); err != nil {
		return nil, err
	}
	resolved, _ := a.resolve(name)
	if text, decrypted := a.opened[resolved]; decrypted {
		return text, nil
	}
	return fs.ReadFile(a.repo, name)
}

func (a *app) show(name string) string { return a.tree.Show(name) }
