// Package e2e tests the controller as a process, with only the permissions that
// its packaging grants, against real etcd, kube-apiserver and
// kube-controller-manager on loopback.
package e2e

import (
	"fmt"
	"os"
	"testing"

	"github.com/go-logr/logr"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/cmpkit/cmpkit/clusterprofile/internal/command"
)

// runAsController makes the test binary act as the controller, which puts the
// controller under the race detector and spares a second build.
const runAsController = "CLUSTERPROFILE_E2E_CONTROLLER"

func TestMain(m *testing.M) {
	if os.Getenv(runAsController) != "" {
		os.Exit(command.Main(os.Args[1:]))
	}
	log.SetLogger(logr.Discard())
	status := m.Run()
	if err := shared.stop(); err != nil {
		fmt.Fprintln(os.Stderr, "stopping the control plane:", err)
		status = 1
	}
	os.Exit(status)
}
