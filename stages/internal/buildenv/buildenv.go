// Package buildenv reads the variables that Argo CD gives a build.
package buildenv

import (
	"os"
	"strings"

	"github.com/cmpkit/cmpkit/cmp"
)

// Lookup returns a build variable, such as ARGOCD_APP_NAME or KUBE_VERSION.
func Lookup(req *cmp.Request, name string) (value string, set bool) {
	app := req.App
	if strings.HasPrefix(name, "ARGOCD_APP_REVISION") {
		// Asking is what ties the result to the commit.
		app.Revision = req.Revision()
	}
	for _, variable := range app.Environ() {
		if value, set = strings.CutPrefix(variable, name+"="); set {
			return value, true
		}
	}
	return "", false
}

// Expand replaces $NAME and ${NAME} as Argo CD's built-in sources do. They know
// only the ARGOCD_APP_ variables; any other is empty, and $$ is a dollar.
func Expand(req *cmp.Request, text string) string {
	return os.Expand(text, func(name string) (value string) {
		if name == "$" {
			return "$"
		}
		if strings.HasPrefix(name, "ARGOCD_APP_") {
			value, _ = Lookup(req, name)
		}
		return value
	})
}
