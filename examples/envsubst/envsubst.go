// Package envsubst is a plugin that substitutes variables in an app's YAML
// files, by the rules of GNU envsubst.
package envsubst

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/cmpkit/cmpkit/cmp"
	"github.com/cmpkit/cmpkit/discovery"
	"github.com/cmpkit/cmpkit/params"
)

// allowVariable lists the sidecar's variables that apps may read.
const allowVariable = "ENVSUBST_ALLOW"

// Definition returns the plugin. Of the sidecar's own variables, apps see only
// those that ENVSUBST_ALLOW lists, separated by commas or spaces.
func Definition() cmp.Definition {
	var shared []string
	for name := range strings.FieldsSeq(strings.ReplaceAll(os.Getenv(allowVariable), ",", " ")) {
		if value, set := os.LookupEnv(name); set {
			shared = append(shared, name+"="+value)
		}
	}
	// Any parameter is a variable, so none is misspelt.
	return cmp.Definition{Name: "envsubst", Version: "v1.0", Plugin: plugin{shared: shared}, RawParameters: true}
}

type plugin struct {
	cmp.Base
	shared []string
}

type settings struct {
	Strict    bool     `param:"strict" default:"false" env:"STRICT" title:"Strict" help:"Fail on a variable that is not set"`
	Variables []string `param:"variables" title:"Variables" help:"Replace only these, such as ARGOCD_APP_NAME; by default all"`
}

func (plugin) Discover() discovery.Matcher { return discovery.FileName(".envsubst-marker") }

func (plugin) Parameters(context.Context, *cmp.Request) ([]params.Announcement, error) {
	return params.Announce[settings]()
}

func (p plugin) Generate(ctx context.Context, req *cmp.Request) (cmp.Manifests, error) {
	// One that is not an array is the app's own $PARAM_VARIABLES.
	given := slices.DeleteFunc(slices.Clone(req.Params), func(v params.Value) bool { return v.Name == "variables" && v.Array == nil })
	s, err := params.Decode[settings](given, req.Env)
	if err != nil {
		return nil, err
	}
	entries, err := fs.ReadDir(req.Files(), ".")
	if err != nil {
		return nil, err
	}
	expander := newExpander(s.Strict, p.shared, req.Environ())
	if expander.only, err = parseNames(s.Variables); err != nil {
		return nil, err
	}
	var files []*file
	for _, entry := range entries {
		// As in a shell, *.yaml leaves out dotfiles such as .argocd-source.yaml.
		if entry.IsDir() || path.Ext(entry.Name()) != ".yaml" || strings.HasPrefix(entry.Name(), ".") {
			continue
		}
		text, err := expander.expandFile(ctx, req, entry.Name())
		if err != nil {
			return nil, err
		}
		files = append(files, &file{name: entry.Name(), text: text})
	}
	expander.reportBlanked(ctx)
	manifests, err := parseAll(ctx, req, files)
	if err == nil && len(manifests) == 0 {
		return nil, fmt.Errorf("no *.yaml file in %s holds an object", req.AppPath())
	}
	return manifests, err
}
