// Package variables substitutes an Application's variables in rendered objects.
//
//	cmp.Main(cmp.Pipe(cmp.Definition{Name: "platform", Plugin: kustomize.Plugin{}, Isolated: true}, variables.Stage{}))
//
// It does nothing until an Application sets the parameter substitute-variables.
// Then, in every string value:
//
//	${NAME}           is the variable's value, or an error if it is not set
//	${NAME:-default}  is the default if the variable is not set or is empty
//	$${NAME}          is the text ${NAME}
//
// The variables are those of the Application's plugin.env, with or without
// ARGOCD_ENV_, and Argo CD's build variables, such as ARGOCD_APP_NAME. The
// sidecar's own are out of reach. Any other dollar sign stays as it is.
//
// Objects are parsed before this stage sees them, so a value can only ever be
// part of a string. It is not searched for more variables.
package variables

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/cmpkit/cmpkit/cmp"
	"github.com/cmpkit/cmpkit/cmp/objects"
	"github.com/cmpkit/cmpkit/params"
	"github.com/cmpkit/cmpkit/stages/internal/buildenv"
)

// Annotation keeps an object as it is if its value is "disabled": a ConfigMap that
// holds a shell script, for example.
const Annotation = "cmpkit.github.io/substitute"

// Stage substitutes variables. The zero value is ready to use.
type Stage struct {
	// Default turns it on for the Applications that do not set substitute-variables.
	Default bool
}

var _ cmp.Stage = Stage{}

type settings struct {
	On *bool `param:"substitute-variables" title:"Substitute variables" help:"Replace ${NAME} and ${NAME:-default} in the result with the Application's variables"`
}

// Describe names the stage.
func (Stage) Describe() cmp.StageInfo { return cmp.StageInfo{Name: "variables"} }

// Parameters announces substitute-variables.
func (s Stage) Parameters(context.Context, *cmp.Request) ([]params.Announcement, error) {
	announcements, err := params.Announce[settings]()
	if err == nil && s.Default {
		announcements[0].String = "true"
	}
	return announcements, err
}

// Reuse lets the server keep a result across commits, unless it holds the revision.
func (s Stage) Reuse() cmp.Reuse { return cmp.Reuse{Self: s, TracksRevision: true} }

// Process substitutes in the objects, if the Application asks.
func (s Stage) Process(ctx context.Context, req *cmp.Request, in cmp.Manifests) (cmp.Manifests, error) {
	asked, err := params.Decode[settings](req.Params, req.Env)
	if err != nil {
		return nil, err
	}
	if asked.On == nil && !s.Default || asked.On != nil && !*asked.On {
		return in, nil
	}
	e := &expander{lookup: func(name string) (string, bool) { return lookup(req, name) }}
	for _, object := range in {
		metadata, _ := object["metadata"].(cmp.Object)
		if annotations, _ := metadata["annotations"].(cmp.Object); annotations[Annotation] == "disabled" {
			continue
		}
		id := objects.Identify(object)
		if _, field, err := substitute(e, object); err != nil {
			return nil, fmt.Errorf("%s: %s: %w", id, field[1:], err)
		}
		if err := ctx.Err(); err != nil {
			return nil, err
		}
	}
	return in, nil
}

func lookup(req *cmp.Request, name string) (value string, set bool) {
	if value, set = buildenv.Lookup(req, name); !set {
		value, set = req.Env[strings.TrimPrefix(name, "ARGOCD_ENV_")]
	}
	return value, set
}

// substitute edits a value in place. With an error it returns the path to the field.
func substitute(e *expander, value any) (_ any, field string, err error) {
	switch typed := value.(type) {
	case string:
		value, err = e.expand(typed)
	case []any:
		for i := range typed {
			if typed[i], field, err = substitute(e, typed[i]); err != nil {
				return nil, "[" + strconv.Itoa(i) + "]" + field, err
			}
		}
	case cmp.Object:
		// In order, so that the error is the same each time.
		for _, key := range slices.Sorted(maps.Keys(typed)) {
			if typed[key], field, err = substitute(e, typed[key]); err != nil {
				return nil, "." + key + field, err
			}
		}
	}
	return value, "", err
}
