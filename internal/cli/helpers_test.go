package cli_test

import (
	"os/exec"
	"testing"

	"github.com/cmpkit/cmpkit/internal/testing/clitest"
	"github.com/cmpkit/cmpkit/internal/testing/rig"
)

func TestMain(m *testing.M) { clitest.Main(m) }

type files = map[string]string

func command(t *testing.T, dir string, args ...string) *exec.Cmd {
	t.Helper()
	cmd := rig.Command(clitest.Binary(t), nil, args...)
	cmd.Dir, cmd.Args[0] = dir, "plugin"
	return cmd
}

func run(t *testing.T, dir string, args ...string) clitest.Result {
	t.Helper()
	return clitest.Run(t, command(t, dir, args...))
}
