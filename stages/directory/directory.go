// Package directory reads a directory of plain manifests, as Argo CD's directory
// source does. It is the head of a pipe whose stages do the work:
//
//	cmp.Main(cmp.Pipe(cmp.Definition{Name: "plain", Plugin: directory.Plugin{}}, variables.Stage{}))
//
// It reads the files that end in .yaml, .yml or .json, in name order. Like Argo CD
// it passes over YAML files that are not manifests, and those that hold the text
// +argocd:skip-file-rendering. It does not evaluate Jsonnet: such a file is an error
// unless it is excluded.
package directory

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"

	"github.com/go-logr/logr"

	"github.com/cmpkit/cmpkit/cmp"
	"github.com/cmpkit/cmpkit/params"
	"github.com/cmpkit/cmpkit/stages/internal/repofile"
	"github.com/cmpkit/cmpkit/stages/internal/textfile"
)

// Plugin reads the app's directory. The zero value is ready to use.
type Plugin struct{ cmp.Base }

var _ cmp.Plugin = Plugin{}

// settings are the fields of an Application's source.directory.
type settings struct {
	Recurse bool   `param:"recurse" title:"Recurse" help:"Plain manifests: read subdirectories too"`
	Include string `param:"include" title:"Include" help:"Plain manifests: read only the paths that match this glob, such as {*.yaml,jobs/*}"`
	Exclude string `param:"exclude" title:"Exclude" help:"Plain manifests: skip the paths that match this glob"`
}

// Parameters announces recurse, include and exclude.
func (Plugin) Parameters(context.Context, *cmp.Request) ([]params.Announcement, error) {
	return params.Announce[settings]()
}

// Reuse lets the server keep a result while the files that it came from are unchanged.
func (p Plugin) Reuse() cmp.Reuse { return cmp.Reuse{Self: p, TracksRevision: true} }

// Generate returns the objects in the app's files.
func (Plugin) Generate(ctx context.Context, req *cmp.Request) (all cmp.Manifests, _ error) {
	s, err := params.Decode[settings](req.Params, req.Env)
	if err != nil {
		return nil, err
	}
	wanted, err := repofile.ManifestFilter(s.Include, s.Exclude)
	if err != nil {
		return nil, err
	}
	files := req.Files()
	err = fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || ctx.Err() != nil:
			return errors.Join(err, ctx.Err())
		case entry.IsDir() && name != "." && !s.Recurse:
			return fs.SkipDir
		case entry.IsDir() || !wanted(name):
			return nil
		case !entry.Type().IsRegular():
			if info, err := fs.Stat(files, name); errors.Is(err, fs.ErrNotExist) || err == nil && info.IsDir() {
				return nil
			}
		}
		text, err := fs.ReadFile(files, name)
		if err != nil {
			return err
		}
		objects, err := parse(ctx, req, path.Join(req.AppPath(), name), text)
		all = append(all, objects...)
		return err
	})
	if err != nil {
		return nil, err
	}
	return all, nil
}

func parse(ctx context.Context, req *cmp.Request, name string, text []byte) (cmp.Manifests, error) {
	text = textfile.Decode(text)
	switch {
	case bytes.Contains(text, []byte(repofile.SkipMarker)):
		return nil, nil
	case path.Ext(name) == ".jsonnet":
		return nil, fmt.Errorf("%s: this plugin does not evaluate Jsonnet; leave the file out with the parameter exclude", name)
	}
	objects, err := req.Parse(ctx, name, text)
	switch log := logr.FromContextOrDiscard(ctx); {
	case errors.Is(err, cmp.ErrDropped) && bytes.Contains(text, []byte("\r---")):
		return nil, fmt.Errorf("%s: its lines end in a carriage return alone, which hides every document after the first; save it with LF or CRLF", name)
	case errors.Is(err, cmp.ErrDropped):
		log.Info("Part of a manifest is lost, as it would be in Argo CD", "cause", err.Error())
	case err != nil && !meantAsManifest(name, text):
		log.Info("Skipping a file that is not a manifest", "cause", err.Error())
	case err != nil:
		return nil, err
	}
	return objects, nil
}

// meantAsManifest tells a broken manifest from a file of another sort, by Argo CD's rule.
func meantAsManifest(name string, text []byte) bool {
	if path.Ext(name) == ".json" {
		return true
	}
	has := func(word string) bool { return bytes.Contains(text, []byte(word)) }
	if has("apiVersion:") && has("kind:") && has("metadata:") {
		return true
	}
	first, _, _ := bytes.Cut(text, []byte("\n---"))
	objects, _ := cmp.Parse(name, first)
	return len(objects) > 0
}
