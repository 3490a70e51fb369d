package tree_test

import (
	"io/fs"
	"os"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cmpkit/cmpkit/examples/tanka/internal/tree"
)

func sample() *tree.Tree {
	link := func(target string) *fstest.MapFile {
		return &fstest.MapFile{Mode: fs.ModeSymlink, Data: []byte(target)}
	}
	files := tree.New(fstest.MapFS{
		"shared/deep/a":      {Data: []byte("repository")},
		"shared/b":           {Data: []byte("beside")},
		"unrelated":          {Data: []byte("unrelated")},
		"app/.git/config":    {},
		"app/vendor/.ignore": {},
		"app/into-mount":     link("vendor/pkg/file"),
		"app/up":             link("../.."),
		"app/absolute":       link("/shared/b"),
		"app/loop":           link("loop"),
		"app/self":           link("."),
	})
	vendor := tree.Dir()
	vendor.Put("pkg/file", tree.File([]byte("mounted")))
	vendor.Put("local", tree.Link("../../shared/deep"))
	vendor.Put("escape", tree.Link("../../../shared/b"))
	files.Mount("app/vendor", vendor)
	return files
}

func TestLinksCrossMounts(t *testing.T) {
	for name, want := range map[string]string{
		"app/into-mount":        "mounted",
		"app/vendor/local/a":    "repository",
		"app/vendor/local/../b": "beside",
	} {
		data, err := sample().ReadFile(name)
		require.NoError(t, err, name)
		assert.Equal(t, want, string(data), name)
	}
}

func TestReadFileFailures(t *testing.T) {
	for name, want := range map[string]string{
		"../shared/b":        "outside the repository",
		"/shared/b":          "outside the repository",
		"app/up/shared/b":    "outside the repository",
		"app/absolute":       "outside the repository",
		"app/vendor/escape":  "outside the repository",
		"app/loop":           "too many levels",
		"app/vendor/.ignore": "does not exist",
		"unrelated/below":    "does not exist",
		"app/vendor/pkg":     "is a directory",
	} {
		_, err := sample().ReadFile(name)
		assert.ErrorContains(t, err, want, name)
		assert.ErrorContains(t, err, name)
	}
}

func TestCopyHoldsWhatLinksLeadToAndNoMore(t *testing.T) {
	dir := t.TempDir()
	written := sample().CopyTo(dir)
	require.NoError(t, written.Add("app"))

	var names []string
	require.NoError(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			names = append(names, name)
		}
		return err
	}))
	assert.Equal(t, []string{"app/into-mount", "app/self", "app/vendor/local", "app/vendor/pkg/file", "shared/deep/a"}, names)
	data, err := os.ReadFile(written.Path("app/self/vendor/local/a"))
	require.NoError(t, err)
	assert.Equal(t, "repository", string(data))
}
