package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/cmpkit/cmpkit/internal/cli/cmdline"
	"github.com/cmpkit/cmpkit/internal/socket"
	"github.com/cmpkit/cmpkit/internal/testing/clitest"
	"github.com/cmpkit/cmpkit/internal/testing/rig"
)

func TestMain(m *testing.M) {
	// clitest moves the user's cache directory, and Go's build cache must not follow it.
	if cache, err := os.UserCacheDir(); err == nil && os.Getenv("GOCACHE") == "" {
		_ = os.Setenv("GOCACHE", filepath.Join(cache, "go-build"))
	}
	clitest.Main(m)
}

type files = map[string]string

func cmpkit(t *testing.T, args ...string) clitest.Result {
	t.Helper()
	var stdout, stderr rig.Log
	status := newProgram(cmdline.Console{Out: &stdout, Err: &stderr}).Run(t.Context(), args)
	return clitest.Result{Stdout: stdout.String(), Stderr: stderr.String(), Status: status}
}

func TestUsage(t *testing.T) {
	t.Setenv(socket.DirVariable, "")
	for line, message := range map[string]string{
		"":             "Commands:\n  new ",
		"render .":     "--socket must name a running plugin server",
		"new":          "give the plugin's name",
		"diff a":       "give two plugins",
		"diff a b":     "give the app's directory",
		"diff a b c d": `Run "cmpkit diff --help"`,
		"doctor":       "give one directory",
	} {
		clitest.AssertFails(t, cmpkit(t, strings.Fields(line)...), cmdline.StatusUsage, message)
	}
}

func TestExamplesUseRealFlags(t *testing.T) {
	t.Parallel()
	program := newProgram(cmdline.Console{})
	examples := program.Examples
	for _, command := range program.Commands {
		assert.NotEmpty(t, command.Examples, command.Name)
		examples = append(examples, command.Examples...)
	}
	for _, example := range examples {
		// Flags are parsed in order, so a wrong one fails before --help is reached.
		got := cmpkit(t, strings.Fields(example+" --help")...)
		assert.Zero(t, got.Status, got.Stderr)
	}
}
