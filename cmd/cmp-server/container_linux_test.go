package main_test

import (
	"debug/elf"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cmpkit/cmpkit/internal/testing/rig"
	"github.com/cmpkit/cmpkit/internal/units"
)

func TestIsStatic(t *testing.T) {
	t.Parallel()
	file, err := elf.Open(binary(t))
	require.NoError(t, err)
	defer file.Close()
	assert.Nil(t, file.Section(".interp"))
}

func TestIdleMemory(t *testing.T) {
	t.Parallel()
	socketDir := rig.Dir(t)
	sidecar := rig.StartSidecar(t, rig.SidecarCommand(t, binary(t), socketDir, "--config-dir-path", "testdata"), socketDir, "second-v1")
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", sidecar.Process.Pid))
	require.NoError(t, err)
	kibibytes, err := strconv.ParseInt(string(regexp.MustCompile(`VmRSS:\s*(\d+)`).FindSubmatch(status)[1]), 10, 64)
	require.NoError(t, err)
	t.Logf("resident: %d KiB", kibibytes)
	assert.Less(t, kibibytes*units.KiB, int64(30*units.MiB))
}

// Only root can change user. Anyone else is unprivileged already.
func TestRunsUnprivilegedWithOnlyItsVolumes(t *testing.T) {
	t.Parallel()
	config := rig.ConfigDir(t, pluginYAML("p", reportSpec))
	socketDir, workDir, readOnly := rig.Dir(t), rig.Dir(t), rig.Dir(t)
	for dir, mode := range map[string]os.FileMode{config: 0o755, socketDir: 0o777, workDir: 0o777, readOnly: 0o555} {
		require.NoError(t, os.Chmod(dir, mode))
	}
	require.NoError(t, os.Chmod(filepath.Join(config, "plugin.yaml"), 0o444))
	cmd := rig.SidecarCommand(t, binary(t), socketDir, "--config-dir-path", config)
	cmd.Dir, cmd.Env = readOnly, append(cmd.Env, "ARGOCD_CMP_WORKDIR="+workDir, "HOME="+readOnly, "TMPDIR="+readOnly)
	user := os.Getuid()
	if user == 0 {
		user = 999
		cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Credential: &syscall.Credential{Uid: 999, Gid: 999}}
	}
	sidecar := side{Process: rig.StartSidecar(t, cmd, socketDir, "p"), Client: rig.Dial(t, socketDir, "p")}
	assert.Equal(t, strconv.Itoa(user), sidecar.report(t, probe(t, "id -u", nil)))
	assert.Zero(t, sidecar.Terminate())
}
