package e2e

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/cmpkit/cmpkit/clusterprofile/internal/inventory"
)

// auditPolicy logs a request before it is served, so the log is never behind
// an effect that a test has seen.
const auditPolicy = `apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [ResponseStarted, ResponseComplete]
rules:
  - level: Metadata
    userGroups: ["system:serviceaccounts"]
`

type controlPlane struct {
	client.Client // an administrator's
	env           *envtest.Environment
	dir           string
	collector     *exec.Cmd
}

var (
	shared      controlPlane
	sharedOnce  sync.Once
	sharedError error
)

// sharedControlPlane has the CRD and a garbage collector. Tests keep to
// namespaces of their own.
func sharedControlPlane(t testing.TB) *controlPlane {
	t.Helper()
	etcd, apiServer, controllers := program(t, "etcd"), program(t, "kube-apiserver"), program(t, "kube-controller-manager")
	sharedOnce.Do(func() {
		sharedError = shared.start(etcd, apiServer)
		if sharedError == nil {
			sharedError = shared.installCRD()
		}
		if sharedError == nil {
			// After the CRD, or the collector takes half a minute to discover it.
			sharedError = shared.startCollector(controllers)
		}
	})
	require.NoError(t, sharedError)
	return &shared
}

func (p *controlPlane) kubeconfig() string { return filepath.Join(p.dir, "kubeconfig") }
func (p *controlPlane) auditLog() string   { return filepath.Join(p.dir, "audit.log") }

func (p *controlPlane) start(etcd, apiServer string) (err error) {
	if p.dir, err = os.MkdirTemp("", "clusterprofile-e2e-"); err != nil {
		return err
	}
	policy := filepath.Join(p.dir, "audit-policy.yaml")
	if err := os.WriteFile(policy, []byte(auditPolicy), 0o600); err != nil {
		return err
	}
	p.env = &envtest.Environment{
		UseExistingCluster:       new(false),
		ControlPlaneStartTimeout: patience,
		ControlPlaneStopTimeout:  patience,
		ControlPlane:             envtest.ControlPlane{Etcd: &envtest.Etcd{Path: etcd}, APIServer: &envtest.APIServer{Path: apiServer}},
	}
	p.env.ControlPlane.APIServer.Configure().
		Set("advertise-address", "127.0.0.1").
		Set("endpoint-reconciler-type", "none").
		Set("enable-admission-plugins", "OwnerReferencesPermissionEnforcement").
		Set("audit-policy-file", policy).
		Set("audit-log-path", p.auditLog())
	config, err := p.env.Start()
	if err != nil {
		return fmt.Errorf("starting etcd and kube-apiserver: %w", err)
	}
	scheme := runtime.NewScheme()
	if err := errors.Join(clientgoscheme.AddToScheme(scheme), inventory.AddToScheme(scheme)); err != nil {
		return err
	}
	if p.Client, err = client.New(config, client.Options{Scheme: scheme}); err != nil {
		return err
	}
	return os.WriteFile(p.kubeconfig(), p.env.KubeConfig, 0o600)
}

func (p *controlPlane) installCRD() error {
	module, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "sigs.k8s.io/cluster-inventory-api").Output()
	if err != nil {
		return fmt.Errorf("finding the module that ships the CRD: %w", err)
	}
	crd := filepath.Join(strings.TrimSpace(string(module)), "config/crd/bases/multicluster.x-k8s.io_clusterprofiles.yaml")
	_, err = envtest.InstallCRDs(p.env.Config, envtest.CRDInstallOptions{Paths: []string{crd}, ErrorIfPathMissing: true, MaxTime: patience})
	return err
}

func (p *controlPlane) startCollector(path string) error {
	collector := exec.Command(path, "--kubeconfig", p.kubeconfig(),
		"--controllers=garbagecollector", "--leader-elect=false", "--secure-port=0", "--kube-api-qps=200", "--kube-api-burst=200")
	if err := collector.Start(); err != nil {
		return fmt.Errorf("starting kube-controller-manager: %w", err)
	}
	p.collector = collector
	return nil
}

func (p *controlPlane) stop() error {
	var err error
	if p.collector != nil {
		err = p.collector.Process.Kill()
		_ = p.collector.Wait() // reports the kill
	}
	if p.env != nil {
		err = errors.Join(err, p.env.Stop())
	}
	return errors.Join(err, os.RemoveAll(p.dir))
}

// request is an entry of the API server's audit log.
type request struct {
	Verb       string
	RequestURI string
	User       struct{ Username string }
	ObjectRef  struct{ Resource string }
}

func (p *controlPlane) requestsBy(t testing.TB, username string) []request {
	t.Helper()
	data, err := os.ReadFile(p.auditLog())
	require.NoError(t, err)
	var requests []request
	for line := range bytes.Lines(data[:bytes.LastIndexByte(data, '\n')+1]) {
		var entry request
		require.NoError(t, json.Unmarshal(line, &entry))
		if entry.User.Username == username {
			requests = append(requests, entry)
		}
	}
	return requests
}
