package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"

	"github.com/cmpkit/cmpkit/internal/argo"
	"github.com/cmpkit/cmpkit/internal/cli/cmdline"
	"github.com/cmpkit/cmpkit/internal/cli/standin"
	"github.com/cmpkit/cmpkit/internal/reads"
	"github.com/cmpkit/cmpkit/internal/units"
)

// pathsCommand needs the plugins in this binary: a socket does not say what it read.
func pathsCommand(console cmdline.Console, target Target) cmdline.Command {
	return appCommand(console, target, "table", paths, cmdline.Command{
		Name: "paths",
		Help: `Show what an app's render reads, and the manifest-generate-paths that covers it.

With --app or --generate-paths it fails if that annotation misses something, since a commit
to that path would leave the app stale.`,
		Examples: []string{"apps/web", "--app application.yaml", "apps/web --generate-paths '.;/lib' -o json"},
	})
}

type pathsReport struct {
	Reads      []reads.Need `json:"reads"`
	Annotation string       `json:"annotation"`
	// Upload is the bytes with that annotation, and WholeUpload without.
	Upload      int64        `json:"uploadBytes"`
	WholeUpload int64        `json:"wholeUploadBytes"`
	Missed      []reads.Need `json:"missed,omitempty"`
	// unsent says why the app's annotation would break the render.
	unsent error
}

func paths(ctx context.Context, j job) error {
	return eachApp(ctx, j.apps, func(app *standin.App) error {
		report, whole, err := tracePaths(ctx, j.backend, app)
		if err != nil {
			return err
		}
		rows := [][]string{{"KIND", "PATH"}}
		for _, need := range report.Reads {
			rows = append(rows, []string{string(need.Kind), need.Path})
		}
		footer := fmt.Sprintf("\n%s: %q\nA render then uploads %s of %s, on a repo server that narrows uploads.\n",
			argo.GeneratePathsAnnotation, report.Annotation, units.Bytes(report.Upload), units.Bytes(report.WholeUpload))
		if whole {
			footer += "The plugin had the whole repository on disk, so what it read there is not known.\n"
		}
		return errors.Join(j.show(app, report, rows, footer), missedError(report.Missed), report.unsent)
	})
}

func tracePaths(ctx context.Context, backend Backend, app *standin.App) (report pathsReport, whole bool, err error) {
	trial := *app
	trial.GeneratePaths = ""
	listening := reads.WithListener(ctx, func(log reads.Log, files fs.FS) {
		report.Reads, whole = log.Needs(files, app.Dir), log.Whole
		report.Annotation = reads.Annotation(files, report.Reads, app.Dir)
		if whole {
			return
		}
		report.Missed = missed(ctx, app, report.Reads)
		sent, _ := argo.Narrow(files, app.Dir, app.Annotation())
		if root := reads.Root(report.Reads, app.Dir); report.Missed == nil && !argo.Contains(sent, root) {
			report.unsent = fmt.Errorf("a repo server that narrows uploads would send only %s, and the render needs %s", sent, root)
		}
	})
	if _, err := backend.Generate(listening, &trial); err != nil {
		return report, false, err
	}
	// A plugin may refuse a path that leaves a narrowed upload, even one that is absent.
	narrowest := report.Annotation
	for root := reads.Root(report.Reads, app.Dir); ; report.Annotation = reads.Widened(narrowest, root) {
		if trial.GeneratePaths = report.Annotation; root == "." {
			break
		}
		if _, err := backend.Generate(ctx, &trial); err == nil {
			break
		}
		root = path.Dir(root)
	}
	narrowed, err := trial.Upload(ctx, argo.Generate)
	unnarrowed, wholeErr := trial.Upload(ctx, argo.Match)
	report.Upload, report.WholeUpload = narrowed.Header.Size, unnarrowed.Header.Size
	if whole && app.Annotation() != "" {
		cmdline.Logger(ctx).Warn("the annotation was not checked")
	}
	return report, whole, errors.Join(err, wholeErr)
}

// missed returns what the app's annotation does not cover. An absent path above all
// that the render found is only a warning.
func missed(ctx context.Context, app *standin.App, needs []reads.Need) (all []reads.Need) {
	root := reads.Root(needs, app.Dir)
	var above []string
	for _, need := range needs {
		switch {
		case need.CoveredBy(app.Dir, app.Annotation()):
		case argo.Contains(root, need.Path):
			all = append(all, need)
		default:
			above = append(above, need.Path)
		}
	}
	if above != nil {
		cmdline.Logger(ctx).Warn("adding one of these would change the render, and not refresh the app: " + strings.Join(above, ", "))
	}
	return all
}

func missedError(missed []reads.Need) error {
	const most = 10
	if missed == nil {
		return nil
	}
	var names []string
	for _, need := range missed[:min(most, len(missed))] {
		names = append(names, fmt.Sprintf("%s (%s)", need.Path, need.Kind))
	}
	if len(missed) > most {
		names = append(names, fmt.Sprintf("and %d more", len(missed)-most))
	}
	return fmt.Errorf("the annotation misses %s: a commit there would leave the app stale", strings.Join(names, ", "))
}
