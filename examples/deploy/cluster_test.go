package deploy_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cmpkit/cmpkit/internal/rig"
)

func TestKubernetesAcceptsTheComponents(t *testing.T) {
	t.Parallel()
	kubectl := startAPIServer(t)
	// A Deployment that breaks the standard gets only a warning.
	run(t, kubectl(`{"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "argocd", "labels": {"pod-security.kubernetes.io/warn": "restricted"}}}`,
		"create", "--filename=-"))
	create := func(m manifests) *exec.Cmd {
		return kubectl(string(m), "create", "--filename=-", "--dry-run=server", "--validate=strict", "--warnings-as-errors")
	}

	for _, components := range [][]string{{"plugin"}, {"cmp-server"}, {"plugin", "cmp-server", "askpass"}} {
		t.Run(strings.Join(components, "+"), func(t *testing.T) {
			assert.Contains(t, run(t, create(build(t, overlay(t, components...)))), "deployment.apps/argocd-repo-server created")
		})
	}
	t.Run("but not a broken one", func(t *testing.T) {
		built := string(build(t, overlay(t, "plugin")))
		for _, slip := range []struct{ from, to, want string }{
			{"restartPolicy: Always", "restartPolicies: Always", "unknown field"},
			{"restartPolicy: Always", "", "may not be set for init containers"},
			{"allowPrivilegeEscalation: false", "allowPrivilegeEscalation: true", "would violate PodSecurity"},
		} {
			output, err := create(manifests(strings.ReplaceAll(built, slip.from, slip.to))).CombinedOutput()
			assert.Error(t, err)
			assert.Contains(t, string(output), slip.want)
		}
	})
}

// startAPIServer returns a kubectl that knows of no other cluster.
func startAPIServer(t *testing.T) (kubectl func(stdin string, args ...string) *exec.Cmd) {
	t.Helper()
	client, dir := rig.Program(t, "kubectl"), rig.Dir(t)
	store, _ := rig.Address(t)
	peers, _ := rig.Address(t)
	rig.Start(t, rig.Command(rig.Program(t, "etcd"), nil, "--data-dir", filepath.Join(dir, "etcd"), "--unsafe-no-fsync",
		"--listen-client-urls", "http://"+store, "--advertise-client-urls", "http://"+store, "--listen-peer-urls", "http://"+peers,
	)).MustListen("tcp", store)

	token, tokens, key := rand.Text(), filepath.Join(dir, "tokens.csv"), filepath.Join(dir, "accounts.key")
	write(t, tokens, token+",admin,1,system:masters\n")
	write(t, key, newSigningKey(t))
	address, port := rig.Address(t)
	rig.Start(t, rig.Command(rig.Program(t, "kube-apiserver"), nil, "--etcd-servers", "http://"+store, "--cert-dir", dir,
		"--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--secure-port", port, "--endpoint-reconciler-type=none",
		"--token-auth-file", tokens, "--authorization-mode=RBAC", "--service-cluster-ip-range=10.0.0.0/24",
		"--service-account-issuer=https://"+address, "--service-account-key-file", key, "--service-account-signing-key-file", key,
	)).MustListen("tcp", address)

	kubectl = func(stdin string, args ...string) *exec.Cmd {
		command := rig.Command(client, []string{"HOME=" + dir}, append([]string{
			"--kubeconfig", os.DevNull, "--server", "https://" + address, "--token", token,
			"--certificate-authority", filepath.Join(dir, "apiserver.crt"),
		}, args...)...)
		command.Stdin = strings.NewReader(stdin)
		return command
	}
	rig.Await(t, "the API server", func() bool { return kubectl("", "get", "--raw=/readyz").Run() == nil })
	return kubectl
}

func newSigningKey(t *testing.T) string {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	der, err := x509.MarshalECPrivateKey(key)
	require.NoError(t, err)
	return string(pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: der}))
}
