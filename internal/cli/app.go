package cli

import (
	"context"
	"fmt"
	"io/fs"
	"strings"

	"github.com/cmpkit/cmpkit/internal/cli/application"
	"github.com/cmpkit/cmpkit/internal/cli/checkout"
	"github.com/cmpkit/cmpkit/internal/engine"
	"github.com/cmpkit/cmpkit/stream"
)

// An App is one source, ready to be sent to a plugin.
type App struct {
	// Label names it in messages.
	Label string
	// Name is the plugin that it names, if any.
	Name string

	// exact means that the choice of plugin comes from a file that Argo CD reads too,
	// so the shortcuts of the command line do not apply.
	exact           bool
	oneOfSeveral    bool
	repo            *repository
	dir             string
	facts           engine.App
	plugin          *application.Plugin
	generationPaths string
}

// upload returns what the repo server would send. Only a render is ever narrowed.
func (a *App) upload(ctx context.Context, method engine.Method) (engine.Packed, error) {
	root, appPath := ".", a.dir
	if method == engine.MethodGenerate {
		root, appPath = application.Narrow(a.dir, a.generationPaths)
	}
	packed, err := a.repo.pack(ctx, root)
	packed.Header.AppPath, packed.Header.Environ = appPath, application.Environ(method, a.facts, a.plugin)
	return packed, err
}

// mentionIgnored points at the likeliest cause of a file that is on disk but
// that the plugin cannot find.
func (a *App) mentionIgnored(ctx context.Context) {
	const most = 5
	if ignored := a.repo.Ignored(a.dir); len(ignored) > 0 {
		if len(ignored) > most {
			ignored = append(ignored[:most], fmt.Sprintf("and %d more", len(ignored)-most))
		}
		logger(ctx).Warn("the plugin did not see what git ignores: " + strings.Join(ignored, ", "))
	}
}

// A repository packs each of its parts once.
type repository struct {
	*checkout.Checkout
	url     string
	exclude []string
	console Console
	timings *Timings
	packed  map[string]engine.Packed
}

func (r *repository) pack(ctx context.Context, root string) (packed engine.Packed, err error) {
	if packed, done := r.packed[root]; done {
		return packed, nil
	}
	defer r.timings.start("pack")()
	defer r.console.Progress(func() string { return fmt.Sprintf("Packing the repository: %d files", r.FilesRead.Load()) })()
	files, err := fs.Sub(r, root)
	if err != nil {
		return packed, err
	}
	if packed.Header, packed.Archive, err = stream.Pack(ctx, files, r.exclude...); err != nil {
		return packed, err
	}
	if r.packed == nil {
		r.packed = make(map[string]engine.Packed)
	}
	r.packed[root] = packed
	r.timings.packed += packed.Header.Size
	return packed, nil
}
