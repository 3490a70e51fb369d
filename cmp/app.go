package cmp

import (
	"strings"

	"github.com/cmpkit/cmpkit/internal/argo"
)

// App holds the facts of a build. Argo CD leaves some empty when it asks only
// for parameters.
type App struct {
	// Name is the Application's. For one outside Argo CD's own namespace it is
	// namespace_name.
	Name string
	// Namespace is the destination's.
	Namespace string
	// Project is sent by Argo CD 3.0 and later.
	Project string
	RepoURL string
	// Path is the Application's source path. To find the app among the request's
	// files use [Request.AppPath]: they may be only a part of the repository.
	Path string
	// TargetRevision is the branch, tag or commit that the Application asks for.
	TargetRevision string
	// Revision is the commit that it resolved to.
	Revision string
	// KubeVersion and KubeAPIVersions describe the destination cluster.
	KubeVersion     string
	KubeAPIVersions []string
}

// Environ returns the facts as the variables that Argo CD sends for a render,
// such as ARGOCD_APP_NAME=web.
func (a App) Environ() []string {
	return argo.Facts{
		argo.AppName: a.Name, argo.AppNamespace: a.Namespace, argo.Project: a.Project, argo.RepoURL: a.RepoURL,
		argo.SourcePath: a.Path, argo.TargetRevision: a.TargetRevision, argo.Revision: a.Revision,
		argo.KubeVersion: a.KubeVersion, argo.KubeAPIVersions: strings.Join(a.KubeAPIVersions, ","),
	}.Environ()
}

func appOf(environ []string) App {
	get := func(name string) string { return argo.Get(environ, name) }
	app := App{
		Name: get(argo.AppName), Namespace: get(argo.AppNamespace), Project: get(argo.Project), RepoURL: get(argo.RepoURL),
		Path: get(argo.SourcePath), TargetRevision: get(argo.TargetRevision), Revision: get(argo.Revision),
		KubeVersion: get(argo.KubeVersion),
	}
	if apis := get(argo.KubeAPIVersions); apis != "" {
		app.KubeAPIVersions = strings.Split(apis, ",")
	}
	return app
}
