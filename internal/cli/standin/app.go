// Package standin does the repo server's part on a workstation: it finds an app in a
// checkout, packs it, and calls plugin sockets.
package standin

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"strings"

	"github.com/cmpkit/cmpkit/internal/argo"
	"github.com/cmpkit/cmpkit/internal/cli/application"
	"github.com/cmpkit/cmpkit/internal/cli/checkout"
	"github.com/cmpkit/cmpkit/internal/cli/cmdline"
	"github.com/cmpkit/cmpkit/stream"
)

// An App is one source, ready to be sent to a plugin.
type App struct {
	// Label names it in messages.
	Label string
	// Name is the plugin that it names, if any.
	Name string

	// Exact means that the choice of plugin comes from a file that Argo CD reads too,
	// so the shortcuts of the command line do not apply.
	Exact bool
	// OneOfSeveral means that its Application has other sources too.
	OneOfSeveral bool
	// Dir is its directory in the repository.
	Dir string
	// GeneratePaths narrows its render, as a manifest-generate-paths annotation can.
	GeneratePaths string

	annotation string
	repo       *repository
	facts      argo.Facts
	plugin     *application.Plugin
	// mentioned means that the user has been told of ignored downloads.
	mentioned bool
}

// Upload returns what the repo server would send. Only a render is ever narrowed.
func (a *App) Upload(ctx context.Context, method argo.Method) (argo.Packed, error) {
	root, appPath := ".", a.Dir
	if method == argo.Generate {
		root, appPath = argo.Narrow(a.repo, a.Dir, a.GeneratePaths)
		a.mentionDownloads(ctx)
	}
	packed, err := a.repo.pack(ctx, root)
	packed.Header.AppPath, packed.Header.Environ = appPath, application.Environ(method, a.facts, a.plugin)
	return packed, err
}

// mentionDownloads explains a download of what seems to be on disk already.
func (a *App) mentionDownloads(ctx context.Context) {
	if dirs := a.repo.IgnoredDownloads(a.Dir); len(dirs) > 0 && !a.mentioned {
		a.mentioned = true
		cmdline.Logger(ctx).Warn("git ignores files in " + abridged(dirs) +
			", so the plugin downloads what it needs of them, as it will in Argo CD; --include-ignored uses your copy")
	}
}

// MentionIgnored points at the likeliest cause of a file that is on disk but
// that the plugin cannot find.
func (a *App) MentionIgnored(ctx context.Context) {
	if ignored := a.repo.Ignored(a.Dir); len(ignored) > 0 {
		cmdline.Logger(ctx).Warn("the plugin did not see what git ignores: " + abridged(ignored))
	}
}

func abridged(names []string) string {
	const most = 5
	if len(names) > most {
		names = append(names[:most], fmt.Sprintf("and %d more", len(names)-most))
	}
	return strings.Join(names, ", ")
}

// A repository packs each of its parts once.
type repository struct {
	*checkout.Checkout
	url     string
	exclude []string
	console cmdline.Console
	timings *Timings
	packed  map[string]argo.Packed
}

func (r *repository) pack(ctx context.Context, root string) (packed argo.Packed, err error) {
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
		r.packed = make(map[string]argo.Packed)
	}
	r.packed[root] = packed
	r.timings.packed += packed.Header.Size
	return packed, nil
}

// Refused is Argo CD's answer to an app that fails its named plugin's rule.
func (a *App) Refused(plugin string) error {
	return fmt.Errorf("the app names %s, whose discovery rule does not match %s", plugin, a.Dir)
}

// HasPluginBlock reports whether the source asks for a plugin, by name or not.
func (a *App) HasPluginBlock() bool { return a.plugin != nil }

// Annotation returns its manifest-generate-paths: the flag's, else its Application's.
func (a *App) Annotation() string { return cmp.Or(a.GeneratePaths, a.annotation) }
