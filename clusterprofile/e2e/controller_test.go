package e2e

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/cluster-inventory-api/apis/v1alpha1"
)

// controller is a running controller process.
type controller struct {
	cmd             *exec.Cmd
	logPath         string
	metrics, probes string
}

func testBinary(t testing.TB) string {
	t.Helper()
	path, err := os.Executable()
	require.NoError(t, err)
	return path
}

// freeAddress picks below the ephemeral ports, where no outgoing connection can
// take the port before the controller binds it.
func freeAddress(t testing.TB) string {
	t.Helper()
	var listener net.Listener
	var err error
	for range 100 {
		if listener, err = net.Listen("tcp", fmt.Sprintf("127.0.0.1:%d", 10000+rand.IntN(20000))); err == nil {
			break
		}
	}
	require.NoError(t, err)
	require.NoError(t, listener.Close())
	return listener.Addr().String()
}

func startController(t testing.TB, binary string, args []string) *controller {
	t.Helper()
	metrics, probes := freeAddress(t), freeAddress(t)
	c := &controller{
		cmd:     exec.Command(binary, slices.Concat(args, []string{"--metrics-addr", metrics, "--probe-addr", probes})...),
		logPath: filepath.Join(t.TempDir(), "log"),
		metrics: "http://" + metrics + "/metrics",
		probes:  "http://" + probes,
	}
	logFile, err := os.Create(c.logPath)
	require.NoError(t, err)
	defer logFile.Close()
	c.cmd.Stderr = logFile
	c.cmd.Env = []string{runAsController + "=1", "HOME=" + t.TempDir(), "GORACE=halt_on_error=1 atexit_sleep_ms=0"}
	require.NoError(t, c.cmd.Start())

	t.Cleanup(func() {
		if c.cmd.ProcessState == nil {
			assert.Zero(t, c.stop(syscall.SIGTERM), "exit status")
		}
		if t.Failed() {
			t.Logf("controller log:\n%s", c.log(t))
		}
	})
	return c
}

func (c *controller) stop(signal syscall.Signal) (exitStatus int) {
	_ = c.cmd.Process.Signal(signal) // if it has exited already, the status says why
	return c.wait()
}

func (c *controller) wait() (exitStatus int) {
	defer time.AfterFunc(patience, func() { _ = c.cmd.Process.Kill() }).Stop()
	_ = c.cmd.Wait() // the status carries the same news
	return c.cmd.ProcessState.ExitCode()
}

func (c *controller) log(t require.TestingT) string {
	data, err := os.ReadFile(c.logPath)
	require.NoError(t, err)
	return string(data)
}

func (c *controller) awaitLog(t testing.TB, pattern string) {
	t.Helper()
	eventually(t, func(collect *assert.CollectT) { assert.Regexp(collect, pattern, c.log(collect)) })
}

// awaitReconciled returns once the controller has finished with this very
// version of the profile, after which a test can assert what did not happen.
func (c *controller) awaitReconciled(t testing.TB, profile *v1alpha1.ClusterProfile) {
	t.Helper()
	c.awaitLog(t, `"msg":"Reconciled".*"resourceVersion":"`+profile.ResourceVersion+`"`)
}

func (c *controller) awaitMetric(t testing.TB, sample string) {
	t.Helper()
	eventually(t, func(collect *assert.CollectT) { assert.Contains(collect, get(collect, c.metrics), "\n"+sample+"\n") })
}

func get(t require.TestingT, url string) string {
	response, err := http.Get(url)
	require.NoError(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return string(body)
}
