package script

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/cmpkit/cmpkit/cmp/script/internal/config"
	"github.com/cmpkit/cmpkit/cmp/script/internal/lint"
)

// validate takes each path for a sidecar of its own.
func (e *extension) validate(_ context.Context, paths []string, stdout io.Writer) error {
	if len(paths) == 0 {
		paths = []string{e.configDir}
	}
	var report strings.Builder
	var failures []error
	var mistakes int
	for _, path := range paths {
		set, err := config.Read(path)
		if err != nil {
			failures = append(failures, err)
			continue
		}
		findings := lint.Check(set)
		mistakes += writeReport(&report, set, findings)
	}
	if mistakes == 1 {
		failures = append(failures, errors.New("found 1 mistake"))
	} else if mistakes > 1 {
		failures = append(failures, fmt.Errorf("found %d mistakes", mistakes))
	}
	_, err := io.WriteString(stdout, report.String())
	return errors.Join(append(failures, err)...)
}

func writeReport(report *strings.Builder, set *config.Set, findings []config.Finding) (mistakes int) {
	for _, finding := range findings {
		severity := "warning"
		if finding.Fatal {
			severity = "error"
		}
		if finding.Harmless {
			severity = "note"
		} else {
			mistakes++
		}
		finding.Problem = severity + ": " + finding.Problem
		fmt.Fprintln(report, finding)
	}
	if mistakes == 0 {
		for _, plugin := range set.Plugins {
			fmt.Fprintf(report, "%s: ok\n", config.Printable(plugin.ID()))
		}
	}
	return mistakes
}
