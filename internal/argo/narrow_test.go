package argo_test

import (
	"io/fs"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"

	"github.com/cmpkit/cmpkit/internal/argo"
)

func TestNarrow(t *testing.T) {
	t.Parallel()
	repo := fstest.MapFS{"apps/team/web/link": {Mode: fs.ModeSymlink, Data: []byte("../../other")}}
	for annotation, want := range map[string][2]string{
		"":                   {".", "apps/team/web"},
		";":                  {".", "apps/team/web"},
		".":                  {"apps/team/web", "."},
		".;":                 {"apps/team/web", "."},
		"values/*.yaml":      {"apps/team/web", "."},
		".;../base":          {"apps/team", "web"},
		".; ../base":         {"apps/team/web", "."},
		"../base;/apps":      {"apps/team", "web"},
		"/apps;../base":      {"apps", "team/web"},
		"/apps/team/webby":   {"apps/team", "web"},
		"link":               {"apps", "team/web"},
		"/":                  {".", "apps/team/web"},
		"../../../../beyond": {".", "apps/team/web"},
		"../../../../apps":   {"apps", "team/web"},
	} {
		root, appPath := argo.Narrow(repo, "apps/team/web", annotation)
		assert.Equal(t, want, [2]string{root, appPath}, annotation)
	}
}

func TestCovers(t *testing.T) {
	t.Parallel()
	for annotation, want := range map[string]struct{ covered, missed []string }{
		"":               {covered: []string{"top"}},
		" ; ":            {covered: []string{"top"}},
		"/":              {covered: []string{"top", "lib/a"}},
		"../..":          {covered: []string{"top", "lib/a"}},
		".":              {[]string{"apps/web/a", "apps/web/b/c"}, []string{"apps/webby/a", "apps/a"}},
		".; ../base":     {[]string{"apps/base/a"}, []string{"apps/a"}},
		"/lib/":          {[]string{"lib/a/b"}, []string{"lib", "library/a"}},
		"/lib/a":         {[]string{"lib/a", "lib/a/b"}, []string{"lib/ab"}},
		"/lib/./a":       {[]string{"lib/a/b"}, []string{"lib/a"}},
		"/lib/*":         {[]string{"lib/a"}, []string{"lib/a/b"}},
		"/lib/**/*.yaml": {[]string{"lib/a/b.yaml"}, []string{"lib/b.yaml", "lib/a/b/c.yaml"}},
		"/lib/[a":        {[]string{"lib/[a", "lib/[a/b"}, []string{"lib/a"}},
		"../../../lib":   {[]string{"lib/a"}, []string{"lib"}},
	} {
		for _, file := range want.covered {
			assert.True(t, argo.Covers("apps/web", annotation, file), "%q covers %s", annotation, file)
		}
		for _, file := range want.missed {
			assert.False(t, argo.Covers("apps/web", annotation, file), "%q misses %s", annotation, file)
		}
	}
}
