package engine

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"

	"github.com/cmpkit/cmpkit/params"
	"github.com/cmpkit/cmpkit/stream"
)

// App holds the build facts. See cmp.App.
type App struct {
	Name, Namespace, Project string
	RepoURL, Path            string
	TargetRevision, Revision string
	KubeVersion              string
	KubeAPIVersions          []string
}

// App reads the build facts from the call's variables.
func (c *Call) App() App {
	app := App{
		Name: c.Variable("ARGOCD_APP_NAME"), Namespace: c.Variable("ARGOCD_APP_NAMESPACE"), Project: c.Variable("ARGOCD_APP_PROJECT_NAME"),
		RepoURL: c.Variable("ARGOCD_APP_SOURCE_REPO_URL"), Path: c.Variable("ARGOCD_APP_SOURCE_PATH"),
		TargetRevision: c.Variable("ARGOCD_APP_SOURCE_TARGET_REVISION"), Revision: c.Variable("ARGOCD_APP_REVISION"),
		KubeVersion: c.Variable("KUBE_VERSION"),
	}
	if apis := c.Variable("KUBE_API_VERSIONS"); apis != "" {
		app.KubeAPIVersions = strings.Split(apis, ",")
	}
	return app
}

// Environ returns the build variables that the repo server sends for a render.
func (a App) Environ() []string {
	return []string{
		"ARGOCD_APP_NAME=" + a.Name,
		"ARGOCD_APP_NAMESPACE=" + a.Namespace,
		"ARGOCD_APP_PROJECT_NAME=" + a.Project,
		"ARGOCD_APP_REVISION=" + a.Revision,
		"ARGOCD_APP_REVISION_SHORT=" + a.Revision[:min(7, len(a.Revision))],
		"ARGOCD_APP_REVISION_SHORT_8=" + a.Revision[:min(8, len(a.Revision))],
		"ARGOCD_APP_SOURCE_REPO_URL=" + a.RepoURL,
		"ARGOCD_APP_SOURCE_PATH=" + a.Path,
		"ARGOCD_APP_SOURCE_TARGET_REVISION=" + a.TargetRevision,
		"KUBE_VERSION=" + a.KubeVersion,
		"KUBE_API_VERSIONS=" + strings.Join(a.KubeAPIVersions, ","),
	}
}

// A Source is an app outside Argo CD: what the repo server would be given.
type Source struct {
	Repo    fs.FS
	Exclude []string
	App     App
	Env     map[string]string
	Params  params.Values
}

// Pack does the repo server's part.
func (s Source) Pack(ctx context.Context) (Packed, error) {
	if s.Repo == nil {
		return Packed{}, fmt.Errorf("packing the repository: %w", fs.ErrInvalid)
	}
	header, archive, err := stream.Pack(ctx, s.Repo, s.Exclude...)
	s.App.Path = filepath.ToSlash(cmp.Or(s.App.Path, "."))
	header.AppPath, header.Environ = s.App.Path, append(s.App.Environ(), params.Environ(s.Params, s.Env)...)
	return Packed{Header: header, Archive: archive}, err
}

// Packed is an upload that can be sent any number of times.
type Packed struct {
	Header  stream.Header
	Archive []byte
}

// Upload returns a reader at the start.
func (p Packed) Upload() Upload { return packedUpload{p.Header, bytes.NewReader(p.Archive)} }

type packedUpload struct {
	header stream.Header
	*bytes.Reader
}

func (u packedUpload) Header() (stream.Header, error) { return u.header, nil }
