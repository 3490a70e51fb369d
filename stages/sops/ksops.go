package sops

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/joho/godotenv"
	"sigs.k8s.io/kustomize/api/types"

	"github.com/cmpkit/cmpkit/cmp"
)

// ksops is the configuration of that generator.
type ksops struct {
	Files      []string     `json:"files"`
	SecretFrom []secretFrom `json:"secretFrom"`
}

type secretFrom struct {
	Metadata    types.ObjectMeta `json:"metadata"`
	Type        string           `json:"type"`
	Files       []string         `json:"files"`
	BinaryFiles []string         `json:"binaryFiles"`
	Envs        []string         `json:"envs"`
}

// generate returns the objects that the ksops program would print.
func (a *app) generate(ctx context.Context, dir string, config cmp.Object) (all cmp.Manifests, _ error) {
	var generator ksops
	if err := convert(config, &generator); err != nil {
		return nil, err
	}
	if generator.Files == nil && generator.SecretFrom == nil {
		return nil, errors.New("it has neither files nor secretFrom")
	}
	for _, ref := range generator.Files {
		text, err := a.readEncrypted(ctx, dir, ref)
		if err != nil {
			return nil, err
		}
		objects, err := cmp.Parse(ref, text)
		if err != nil {
			return nil, err
		}
		all = append(all, objects...)
	}
	for _, from := range generator.SecretFrom {
		secret, err := a.secret(ctx, dir, from)
		if err != nil {
			return nil, err
		}
		all = append(all, secret...)
	}
	return all, nil
}

func (a *app) secret(ctx context.Context, dir string, from secretFrom) (cmp.Manifests, error) {
	texts, encoded := make(map[string]string), make(map[string]string)
	for at, source := range slices.Concat(from.Files, from.BinaryFiles) {
		if strings.Count(source, "=") > 1 {
			return nil, fmt.Errorf("%q is neither a path nor key=path", source)
		}
		key, ref := keyAndPath(source)
		text, err := a.readEncrypted(ctx, dir, ref)
		switch {
		case err != nil:
			return nil, err
		case at < len(from.Files):
			texts[key] = string(text)
		default:
			encoded[key] = base64.StdEncoding.EncodeToString(text)
		}
	}
	for _, ref := range from.Envs {
		text, err := a.readEncrypted(ctx, dir, ref)
		if err != nil {
			return nil, err
		}
		variables, err := godotenv.UnmarshalBytes(text)
		if err != nil {
			// The library's message quotes the rest of the file.
			return nil, fmt.Errorf("%s is not a file of NAME=value lines", ref)
		}
		a.req.Mask(slices.Collect(maps.Values(variables))...)
		maps.Copy(texts, variables)
	}
	return cmp.Objects(struct {
		APIVersion string            `json:"apiVersion"`
		Kind       string            `json:"kind"`
		Metadata   types.ObjectMeta  `json:"metadata"`
		Type       string            `json:"type,omitempty"`
		StringData map[string]string `json:"stringData,omitempty"`
		Data       map[string]string `json:"data,omitempty"`
	}{"v1", "Secret", from.Metadata, from.Type, texts, encoded})
}

// readEncrypted refuses a plain file, as ksops does: someone forgot to encrypt it.
func (a *app) readEncrypted(ctx context.Context, dir, ref string) ([]byte, error) {
	name := path.Join(dir, ref)
	if path.IsAbs(ref) || !fs.ValidPath(name) {
		return nil, fmt.Errorf("%s is outside the repository, or the part of it that Argo CD sent", ref)
	}
	text, err := a.read(ctx, name)
	resolved, _ := a.resolve(name)
	if _, decrypted := a.opened[resolved]; err == nil && !decrypted {
		return nil, fmt.Errorf("%s is not encrypted with sops", a.show(name))
	}
	return text, err
}
