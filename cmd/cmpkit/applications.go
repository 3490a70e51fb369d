package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/cmpkit/cmpkit/cmd/cmpkit/internal/unguarded"
	"github.com/cmpkit/cmpkit/internal/argo"
	"github.com/cmpkit/cmpkit/internal/cli/checkout"
	"github.com/cmpkit/cmpkit/internal/cli/cmdline"
	"github.com/cmpkit/cmpkit/internal/cli/standin"
	"github.com/cmpkit/cmpkit/stream"
)

// A checkedSource is one that leaves its tool to discovery.
type checkedSource struct {
	unguarded.Source
	// claimedBy is a plugin as the user gave it.
	claimedBy string
	undecided error
}

// checkApplications asks each plugin about each source that has no plugin block.
func checkApplications(ctx context.Context, repo *checkout.Checkout, plugins []string, timeout time.Duration) ([]*checkedSource, error) {
	found, err := unguarded.Find(ctx, repo)
	var sources []*checkedSource
	for _, source := range found {
		sources = append(sources, &checkedSource{Source: source})
	}
	if err != nil || len(plugins) == 0 {
		return sources, err
	}
	var packed argo.Packed
	if packed.Header, packed.Archive, err = stream.Pack(ctx, repo, ".git"); err != nil {
		return nil, err
	}
	for _, plugin := range plugins {
		ask := func(path string) error {
			sockets, err := standin.ListSockets(path)
			if err != nil {
				sockets = []string{path}
			}
			for _, socket := range sockets {
				for _, source := range sources {
					if source.Unchecked == nil && source.claimedBy == "" {
						source.ask(ctx, plugin, socket, packed, timeout)
					}
				}
			}
			return ctx.Err()
		}
		if err := reach(ctx, plugin, ask, ask); err != nil {
			return nil, fmt.Errorf("--plugin %s: %w", plugin, err)
		}
	}
	return sources, nil
}

func (s *checkedSource) ask(ctx context.Context, plugin, socket string, packed argo.Packed, timeout time.Duration) {
	packed.Header.AppPath, packed.Header.Environ = s.Dir, s.Facts.Environ()
	claims, err := standin.Sockets{Path: socket, Timeout: max(timeout, 0), Timings: new(standin.Timings)}.Claims(ctx, packed)
	if claims {
		s.claimedBy = plugin
	}
	s.undecided = cmp.Or(s.undecided, err)
}

func writeApplications(to io.Writer, sources []*checkedSource, asked bool) error {
	claimed, unchecked := [][]string{{"FILE", "APPLICATION", "PATH", "CLAIMED BY"}}, [][]string{{"FILE", "APPLICATION", "WHY"}}
	for _, source := range sources {
		if source.claimedBy != "" {
			claimed = append(claimed, []string{source.File, source.Application, source.Dir, source.claimedBy})
		} else if err := cmp.Or(source.Unchecked, source.undecided); err != nil {
			why, _, _ := strings.Cut(err.Error(), "\n")
			unchecked = append(unchecked, []string{source.File, cmp.Or(source.Application, "-"), why})
		}
	}
	var report strings.Builder
	switch {
	case !asked && len(sources) == 0:
	case !asked:
		report.WriteString("\nSome Applications here may lack a plugin block. Pass --plugin to see which of them a plugin claims.\n")
	case len(claimed) == 1:
		report.WriteString("\nNo Application that was checked depends on these plugins without a plugin block.\n")
	default:
		report.WriteString(`
A plugin claims these Applications, which have no plugin block. While its sidecar is down,
Argo CD applies their files as plain YAML. Add "plugin: {}" to each source: discovery still
chooses the plugin, and the app fails if none answers.

`)
		_ = cmdline.WriteTable(&report, claimed) // a strings.Builder does not fail
	}
	if asked && len(unchecked) > 1 {
		report.WriteString("\nThese could not be checked. If a plugin renders one, see that it has a plugin block.\n\n")
		_ = cmdline.WriteTable(&report, unchecked)
	}
	_, err := io.WriteString(to, cmdline.Printable(report.String()))
	return err
}
