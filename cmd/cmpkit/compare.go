package main

import (
	"fmt"
	"io"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"github.com/cmpkit/cmpkit/internal/cli"
	"github.com/cmpkit/cmpkit/internal/cli/cmdline"
	"github.com/cmpkit/cmpkit/internal/manifest"
)

// compare writes a unified diff for each object that differs, then a summary.
func compare(to io.Writer, left, right side) (different bool, err error) {
	before, err := texts(left.objects)
	if err != nil {
		return false, err
	}
	after, err := texts(right.objects)
	if err != nil {
		return false, err
	}
	all := maps.Clone(before)
	maps.Copy(all, after)
	var report strings.Builder
	var changed, onlyLeft, onlyRight, same int
	for _, id := range slices.Sorted(maps.Keys(all)) {
		switch {
		case before[id] == after[id]:
			same++
		case after[id] == "":
			onlyLeft++
		case before[id] == "":
			onlyRight++
		default:
			changed++
		}
		report.WriteString(udiff.Unified(left.name+": "+id, right.name+": "+id, before[id], after[id]))
	}
	if different = same < len(all); different {
		fmt.Fprintf(&report, "\n%d changed, %d only from %s, %d only from %s, %d the same.\n", changed, onlyLeft, left.name, onlyRight, right.name, same)
	} else {
		fmt.Fprintf(&report, "No difference in %s.\n", count(same, "object"))
	}
	_, err = io.WriteString(to, cmdline.Printable(report.String()))
	return different, err
}

// hideSecrets takes each object with its counterpart, so that a change still shows.
func hideSecrets(secrets *cli.SecretHider, left, right side) {
	after := byIdentity(right.objects)
	for id, object := range byIdentity(left.objects) {
		secrets.Hide(object, after[id])
		delete(after, id)
	}
	for _, object := range after {
		secrets.Hide(object, nil)
	}
}

func texts(objects []manifest.Object) (map[string]string, error) {
	all := make(map[string]string)
	for id, object := range byIdentity(objects) {
		text, err := cli.YAML(object)
		if err != nil {
			return nil, err
		}
		all[id] = string(text)
	}
	return all, nil
}

// byIdentity returns each object under what Argo CD tracks it by: group, kind,
// namespace and name. Repeats are numbered, so that none is lost.
func byIdentity(objects []manifest.Object) map[string]manifest.Object {
	all, seen := make(map[string]manifest.Object), make(map[string]int)
	for _, object := range objects {
		id := identity(object)
		if seen[id]++; seen[id] > 1 {
			id = fmt.Sprintf("%s #%d", id, seen[id])
		}
		all[id] = object
	}
	return all
}

func identity(object manifest.Object) string {
	text := func(from manifest.Object, key string) string {
		value, _ := from[key].(string)
		return value
	}
	kind := text(object, "kind")
	if group, _, found := strings.Cut(text(object, "apiVersion"), "/"); found {
		kind += "." + group
	}
	metadata, _ := object["metadata"].(manifest.Object)
	return strings.TrimSpace(kind + " " + path.Join(text(metadata, "namespace"), text(metadata, "name")))
}

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
