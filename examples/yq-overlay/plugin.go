// Package yqoverlay is an Argo CD plugin that merges overlay.yaml into every
// document of base/*.yaml, as the * operator of yq does.
package yqoverlay

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"go.yaml.in/yaml/v3"

	"github.com/cmpkit/cmpkit/cmp"
	"github.com/cmpkit/cmpkit/discovery"
)

const (
	markerFile  = ".yq-overlay-marker"
	overlayFile = "overlay.yaml"
	basePattern = "base/[^.]*.yaml" // as in a shell, base/*.yaml leaves out hidden files
)

// Definition returns the plugin, named yq-overlay, at version v1.0.
func Definition() cmp.Definition {
	return cmp.Definition{Name: "yq-overlay", Version: "v1.0", Plugin: plugin{}}
}

type plugin struct{ cmp.Base }

func (plugin) Discover() discovery.Matcher { return discovery.FileName(markerFile) }

func (plugin) Generate(ctx context.Context, req *cmp.Request) (cmp.Manifests, error) {
	files := req.Files()
	overlay, err := readOverlay(ctx, req)
	if err != nil {
		return nil, err
	}
	names, err := fs.Glob(files, basePattern)
	if err != nil {
		return nil, err
	}
	if len(names) == 0 {
		return nil, errors.New("no file matches base/*.yaml in the application's directory")
	}

	var manifests cmp.Manifests
	aliases := expander{reserve: func(bytes int64) error { return req.Reserve(ctx, bytes) }}
	for _, name := range names {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		documents, err := readDocuments(ctx, req, name)
		if err != nil {
			return nil, err
		}
		for _, document := range documents {
			source := fmt.Sprintf("%s:%d", name, document.Line)
			if overlay != nil {
				document = merge(document, overlay)
				source += " merged with " + overlayFile
			}
			objects, err := toManifests(ctx, req, source, document, &aliases)
			if err != nil {
				return nil, err
			}
			manifests = append(manifests, objects...)
		}
	}
	return manifests, nil
}

// readOverlay returns nil if the overlay is absent or empty.
func readOverlay(ctx context.Context, req *cmp.Request) (*yaml.Node, error) {
	// Lstat, so that a broken link is an error and not an absent overlay.
	if _, err := fs.Lstat(req.Files(), overlayFile); errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	documents, err := readDocuments(ctx, req, overlayFile)
	if err != nil || len(documents) == 0 {
		return nil, err
	}
	if len(documents) > 1 {
		return nil, fmt.Errorf("%s:%d: a second document; the overlay must be a single one", overlayFile, documents[1].Line)
	}
	return documents[0], nil
}

func toManifests(ctx context.Context, req *cmp.Request, source string, document *yaml.Node, aliases *expander) (cmp.Manifests, error) {
	expanded, err := aliases.expand(document, 0)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", source, err)
	}
	text, err := yaml.Marshal(expanded)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", source, err)
	}
	return req.Parse(ctx, source+": in the result", text)
}
