package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/cmpkit/cmpkit/internal/cli/cmdline"
	"github.com/cmpkit/cmpkit/internal/testing/clitest"
	"github.com/cmpkit/cmpkit/internal/testing/rig"
)

func TestSecretsAreHiddenOnATerminal(t *testing.T) {
	t.Parallel()
	const secret = `{kind: Secret, apiVersion: v1, data: {same: hush1}, stringData: {changed: hush2, gone: hush3},
  metadata: {name: db, annotations: {kubectl.kubernetes.io/last-applied-configuration: hush4}}}`
	app := clitest.Tree(t, files{
		"cat.txt":   "---\n" + secret + "\n---\n{kind: ConfigMap, apiVersion: v1, metadata: {name: db}, data: {host: postgres}}",
		"other.txt": "---\n" + strings.NewReplacer("hush2", "hush5", "gone", "new").Replace(secret) + "\n---\n" + strings.Replace(secret, "db", "more", 1),
	})
	sockets, other := rig.Dir(t), rig.ConfigDir(t, strings.Replace(catPlugin, "[cat, cat.txt]", "[cat, other.txt]", 1))
	rig.StartSidecar(t, rig.StockCommand(t, sockets, rig.ConfigDir(t, catPlugin)), sockets, "cat")
	onTerminal := func(args ...string) clitest.Result {
		var stdout, stderr rig.Log
		status := newProgram(cmdline.Console{Out: &stdout, Err: &stderr, OutTerminal: true}).Run(t.Context(), args)
		return clitest.Result{Stdout: stdout.String(), Stderr: stderr.String(), Status: status}
	}
	for _, test := range []struct {
		args   []string
		status int
		shows  []string
	}{
		{[]string{"render", "--socket", sockets, app}, 0, []string{"same: '***'", "host: postgres"}},
		{[]string{"render", "--socket", sockets, app, "-o", "json"}, 0, []string{`"same": "***"`}},
		{[]string{"diff", sockets, other, app}, statusDifferent, []string{"-  changed: '*** (before)'", "+  changed: '*** (after)'", "-  gone: '***'", "+  new: '***'", "1 changed"}},
	} {
		got := onTerminal(test.args...)
		assert.Equal(t, test.status, got.Status)
		assert.NotContains(t, got.Stdout, "hush")
		assert.Contains(t, got.Stderr, "--show-secrets")
		for _, want := range test.shows {
			assert.Contains(t, got.Stdout, want)
		}
		piped := cmpkit(t, test.args...)
		assert.Contains(t, piped.Stdout, "hush2")
		assert.Equal(t, piped, onTerminal(append(test.args, "--show-secrets")...))
	}
}
