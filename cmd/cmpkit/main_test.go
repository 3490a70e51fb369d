package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/cmpkit/cmpkit/internal/cli"
	"github.com/cmpkit/cmpkit/internal/cli/clitest"
	"github.com/cmpkit/cmpkit/internal/rig"
)

func TestMain(m *testing.M) { clitest.Main(m) }

type files = map[string]string

func cmpkit(t *testing.T, args ...string) clitest.Result {
	t.Helper()
	var stdout, stderr rig.Log
	status := newProgram(cli.Console{Out: &stdout, Err: &stderr}).Run(t.Context(), args)
	return clitest.Result{Stdout: stdout.String(), Stderr: stderr.String(), Status: status}
}

func TestUsage(t *testing.T) {
	t.Setenv(socketDirVariable, "")
	for line, message := range map[string]string{
		"":             "Commands:\n  new ",
		"render .":     "--socket must name a running plugin server",
		"new":          "give the plugin's name",
		"diff a":       "give two plugins",
		"diff a b":     "give the app's directory",
		"diff a b c d": `Run "cmpkit diff --help"`,
		"doctor":       "give one directory",
	} {
		clitest.AssertFails(t, cmpkit(t, strings.Fields(line)...), cli.StatusUsage, message)
	}
}

func TestExamplesUseRealFlags(t *testing.T) {
	t.Parallel()
	program := newProgram(cli.Console{})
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
