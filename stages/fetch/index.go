package fetch

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"
	"go.yaml.in/yaml/v2"

	"github.com/cmpkit/cmpkit/cmp"
)

// An index is a chart in an HTTP repository.
type index struct {
	client *client
	req    *cmp.Request
	url    *url.URL
	name   string
}

type indexEntry struct {
	Version string   `yaml:"version"`
	Digest  string   `yaml:"digest"`
	URLs    []string `yaml:"urls"`
}

// lastIndex spares a request another download for each chart of one repository.
type lastIndex struct {
	key  string
	text []byte
}

// repositoryKey has the entry's name, so that a project that loses the entry loses what it fetched.
func (x *index) repositoryKey() string {
	key := strings.TrimSuffix(x.url.String(), "/")
	if x.client.own != nil {
		key += " as " + x.client.own.Name
	}
	return key
}

func (x *index) key() string { return fmt.Sprintf("%q %s", x.repositoryKey(), x.name) }

func (x *index) entries(ctx context.Context) ([]indexEntry, error) {
	last, _ := cmp.State[lastIndex](x.req)
	if last.key != x.repositoryKey() {
		text, err := x.client.get(ctx, x.url.JoinPath("index.yaml"))
		if err != nil {
			return nil, err
		}
		last = lastIndex{key: x.repositoryKey(), text: text}
		cmp.SetState(x.req, last)
	}
	var file struct {
		Entries map[string][]indexEntry `yaml:"entries"`
	}
	if yaml.Unmarshal(section(last.text, x.name), &file.Entries) != nil || len(file.Entries[x.name]) == 0 {
		file.Entries = nil
		// The parser's words would show a part of whatever is at that URL.
		if yaml.Unmarshal(last.text, &file) != nil || file.Entries == nil {
			return nil, errors.New("its index.yaml is not a chart repository's index")
		}
	}
	entries := slices.DeleteFunc(file.Entries[x.name], func(e indexEntry) bool { return len(e.URLs) == 0 })
	if len(entries) == 0 {
		return nil, errors.New("the repository has no chart of that name")
	}
	return entries, nil
}

// section cuts one chart's entries out of an index that is laid out as Helm writes
// it. A public index can have 25 MB, and takes many times that to parse.
func section(text []byte, name string) []byte {
	heading := []byte("\n  " + name + ":\n")
	_, entries, _ := bytes.Cut(text, []byte("\nentries:"))
	start := bytes.Index(entries, heading)
	if start < 0 {
		return nil
	}
	end := start + len(heading)
	for line := range bytes.Lines(entries[end:]) {
		content := bytes.TrimSpace(line)
		if len(content) > 0 && content[0] != '#' && !bytes.HasPrefix(line, []byte("   ")) && !bytes.HasPrefix(line, []byte("  -")) {
			break
		}
		end += len(line)
	}
	return entries[start:end]
}

func (x *index) versions(ctx context.Context) (versions []string, err error) {
	entries, err := x.entries(ctx)
	for _, entry := range entries {
		versions = append(versions, entry.Version)
	}
	return versions, err
}

func (x *index) archive(ctx context.Context, version string) ([]byte, error) {
	entries, err := x.entries(ctx)
	if err != nil {
		return nil, err
	}
	at := slices.IndexFunc(entries, func(e indexEntry) bool { return e.Version == version })
	if at < 0 {
		at = slices.IndexFunc(entries, func(e indexEntry) bool { return sameVersion(e.Version, version) })
	}
	if at < 0 {
		return nil, errors.New("the repository does not have that version")
	}
	entry := entries[at]
	u, err := parseURL(entry.URLs[0])
	if err != nil {
		return nil, err
	}
	if !u.IsAbs() {
		u = x.url.JoinPath("/").ResolveReference(u)
		if x.url.RawQuery != "" && origin(u) == origin(x.url) {
			u.RawQuery = x.url.RawQuery
		}
	}
	if u.Scheme == "oci" {
		return x.archiveInRegistry(ctx, u, entry.Version)
	}
	data, err := x.client.get(ctx, u)
	if want := strings.TrimPrefix(strings.ToLower(entry.Digest), "sha256:"); err == nil && want != "" && want != digest(data) {
		return nil, fmt.Errorf("the archive's digest is %s, but the index says %s", digest(data), want)
	}
	return data, err
}

// archiveInRegistry is for an index that points into a registry, as Bitnami's does.
func (x *index) archiveInRegistry(ctx context.Context, u *url.URL, version string) ([]byte, error) {
	if name, tag, tagged := strings.Cut(u.Path, ":"); tagged && !strings.Contains(name, "@") {
		u.Path, version = name, tag
	} else if name, pin, pinned := strings.Cut(u.Path, "@"); pinned {
		u.Path, version = name, "@"+pin
	}
	r, err := newRegistry(x.client, x.req, u, "")
	if err != nil {
		return nil, err
	}
	return r.archive(ctx, version)
}

func sameVersion(a, b string) bool {
	va, errA := semver.NewVersion(a)
	vb, errB := semver.NewVersion(b)
	return errA == nil && errB == nil && va.Equal(vb)
}
