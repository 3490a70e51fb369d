package cue

import (
	"errors"
	"path"
	"strings"

	"cuelang.org/go/cue"
	"cuelang.org/go/cue/build"
	"cuelang.org/go/cue/cuecontext"
	cueerrors "cuelang.org/go/cue/errors"
	"cuelang.org/go/cue/load"
	"cuelang.org/go/cue/parser"
)

// A loader loads one request's package.
type loader struct {
	sources  *sources
	registry *registry
	target   target
}

// load reads the package's files. The tags are as cue's -t flag takes them.
func (l loader) load(tags []string, withImports bool) *build.Instance {
	// TagVars stays unset: those variables describe the sidecar and the clock.
	return load.Instances([]string{"."}, &load.Config{
		FS:          l.sources,
		Dir:         path.Join(repoDir, l.target.dir),
		Package:     l.target.name,
		Registry:    l.registry,
		Tags:        tags,
		SkipImports: !withImports,
	})[0]
}

// evaluate returns the concrete value of a package, or of an expression in its scope.
func evaluate(instance *build.Instance, expression string) (cue.Value, error) {
	if instance.Err != nil {
		return cue.Value{}, instance.Err
	}
	// A context keeps all that it has built, so each render has its own.
	ctx := cuecontext.New()
	value := ctx.BuildInstance(instance)
	if expression != "" {
		// As for cue export -e, the rest of the package may be incomplete but not wrong.
		if err := value.Validate(); err != nil {
			return cue.Value{}, err
		}
		expr, err := parser.ParseExpr("expression", expression)
		if err != nil {
			return cue.Value{}, err
		}
		value = ctx.BuildExpr(expr, cue.Scope(value), cue.InferBuiltins(true), cue.ImportPath(instance.ID()))
	}
	return value, value.Validate(cue.Concrete(true))
}

// withDetails spells out every error in err with its positions, as the cue
// command does. The Error method of CUE's errors gives the first and no position.
func withDetails(err error) error {
	return errors.New(strings.TrimSpace(cueerrors.Details(err, &cueerrors.Config{Cwd: "/" + repoDir})))
}
