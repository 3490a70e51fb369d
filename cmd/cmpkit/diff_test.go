package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cmpkit/cmpkit/cmp"
	"github.com/cmpkit/cmpkit/internal/testing/clitest"
	"github.com/cmpkit/cmpkit/internal/testing/rig"
)

func TestDiffOfEachKindOfSide(t *testing.T) {
	t.Parallel()
	sockets, config := rig.Dir(t), rig.ConfigDir(t, catPlugin)
	rig.StartSidecar(t, rig.StockCommand(t, sockets, config), sockets, "cat")
	app := clitest.Tree(t, files{"cat.txt": "kind: ConfigMap\napiVersion: v1\nmetadata: {name: shop}\ndata: {process: cmpkit-worker, greeting: hello}"})
	same := clitest.Result{Stdout: "No difference in 1 object.\n"}
	assert.Equal(t, same, cmpkit(t, "diff", sockets, config, app))
	for _, left := range []string{rig.Socket(sockets, "cat"), filepath.Join(config, "plugin.yaml")} {
		assert.Equal(t, same, cmpkit(t, "diff", left, clitest.Binary(t), app, "--plugin", "greeter", "--name", "shop"), left)
	}
	different := cmpkit(t, "diff", config, clitest.Binary(t), app, "--plugin", "greeter", "--name", "other")
	assert.Equal(t, statusDifferent, different.Status)
	assert.Contains(t, different.Stdout, "+  name: other\n")
	assert.Empty(t, different.Stderr)
}

func TestDiffTrouble(t *testing.T) {
	scratch := rig.Dir(t)
	config := rig.ConfigDir(t, catPlugin)
	dir := clitest.Tree(t, files{"cat.txt": "kind: A", "bad.yaml": "kind: ConfigManagementPlugin", "script": "#!/bin/sh\n"})
	require.NoError(t, os.Chmod(filepath.Join(dir, "script"), 0o755))
	t.Setenv("TMPDIR", scratch)
	for right, message := range map[string]string{
		filepath.Join(dir, "none"):     "none: there is no such file, socket or program",
		filepath.Join(dir, "bad.yaml"): "metadata.name",
		filepath.Join(dir, "script"):   "script: it is not a .yaml file, a socket, or a binary built on cmp.Main",
		clitest.Binary(t):              "no plugin matches this app",
	} {
		got := cmpkit(t, "diff", config, right, dir)
		clitest.AssertFails(t, got, statusTrouble, message)
		assert.NotContains(t, got.Stderr, "--help")
	}
	t.Setenv("ARGOCD_CMP_SERVER_WORKERS", "many")
	clitest.AssertFails(t, cmpkit(t, "diff", config, clitest.Binary(t), dir), statusTrouble, "it did not serve (exit status 2): ")
	left, err := os.ReadDir(scratch)
	require.NoError(t, err)
	assert.Empty(t, left)
}

func TestCompare(t *testing.T) {
	t.Parallel()
	const (
		a1 = `{"apiVersion": "a/v1", "kind": "K", "metadata": {"name": "x"}}`
		a2 = `{"apiVersion": "a/v2", "kind": "K", "metadata": {"name": "x"}}`
		b1 = `{"apiVersion": "b/v1", "kind": "K", "metadata": {"name": "x"}}`
		ns = `{"apiVersion": "a/v1", "kind": "K", "metadata": {"name": "x", "namespace": "n"}}`
	)
	for name, c := range map[string]struct{ left, right, summary string }{
		"order":             {a1 + b1, b1 + a1, "No difference in 2 objects."},
		"nothing":           {"", "", "No difference in 0 objects."},
		"a version":         {a1, a2, "1 changed, 0 only from L, 0 only from R, 0 the same."},
		"a group":           {a1, b1, "0 changed, 1 only from L, 1 only from R, 0 the same."},
		"a namespace":       {a1, a1 + ns, "0 changed, 0 only from L, 1 only from R, 1 the same."},
		"a repeat":          {a1 + a1, a1, "0 changed, 1 only from L, 0 only from R, 1 the same."},
		"which repeat wins": {a1 + a2, a2 + a1, "2 changed, 0 only from L, 0 only from R, 0 the same."},
		"a value's type":    {"{kind: K, v: 1}", `{kind: K, v: "1"}`, "1 changed, 0 only from L, 0 only from R, 0 the same."},
	} {
		parsed := func(name, text string) side {
			objects, err := cmp.Parse(name, []byte(text))
			require.NoError(t, err)
			return side{name, objects}
		}
		var report strings.Builder
		different, err := compare(&report, parsed("L", c.left), parsed("R", c.right))
		require.NoError(t, err)
		assert.Equal(t, !strings.HasPrefix(c.summary, "No difference"), different, name)
		assert.True(t, strings.HasSuffix(report.String(), c.summary+"\n"), "%s:\n%s", name, &report)
	}
}
