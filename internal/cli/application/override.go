package application

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/cmpkit/cmpkit/internal/manifest"
)

// Override applies .argocd-source.yaml and .argocd-source-NAME.yaml from the
// source's directory, as the repo server does. It also returns the files it found.
func (s Source) Override(repo fs.FS, dir, appName string) (_ Source, applied []string, err error) {
	names := []string{".argocd-source.yaml"}
	if !strings.ContainsAny(appName, `/\`) {
		names = append(names, ".argocd-source-"+appName+".yaml")
	}
	for _, name := range names {
		file := path.Join(dir, name)
		text, err := fs.ReadFile(repo, file)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err == nil {
			s, err = s.patched(text)
		}
		if err != nil {
			return s, nil, fmt.Errorf("%s: %w", file, err)
		}
		applied = append(applied, file)
	}
	return s, applied, nil
}

func (s Source) patched(text []byte) (Source, error) {
	var original, patch manifest.Object
	if err := errors.Join(decode(s, &original, ""), yaml.Unmarshal(text, &patch)); err != nil {
		return s, err
	}
	var merged Source
	if err := decode(mergePatch(original, patch), &merged, ""); err != nil {
		return s, err
	}
	// A file may change how the source is rendered, but not where it is.
	s.Plugin, s.Helm, s.Kustomize, s.Directory = merged.Plugin, merged.Helm, merged.Kustomize, merged.Directory
	return s, nil
}

// mergePatch follows RFC 7386: maps merge, null deletes, and all else replaces.
func mergePatch(target, patch manifest.Object) manifest.Object {
	if target == nil {
		target = manifest.Object{}
	}
	for key, value := range patch {
		switch typed := value.(type) {
		case nil:
			delete(target, key)
		case manifest.Object:
			inner, _ := target[key].(manifest.Object)
			target[key] = mergePatch(inner, typed)
		default:
			target[key] = value
		}
	}
	return target
}
