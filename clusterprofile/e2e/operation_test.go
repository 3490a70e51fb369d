package e2e

import (
	"net/url"
	"slices"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	coordinationv1 "k8s.io/api/coordination/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

func TestLeaderFailover(t *testing.T) {
	t.Parallel()
	r := installChart(t, "replicaCount: 2")
	leader := r.start(t)
	r.register(t, "before")
	var lease coordinationv1.Lease
	require.NoError(t, r.Get(t.Context(), r.key(objectName), &lease))
	assert.Contains(t, r.awaitEvent(t, &lease, "LeaderElection"), "became leader")

	standby := r.start(t)
	r.mountProviders(t, oidcProviders)
	standby.awaitLog(t, "Reloaded the providers file")
	r.register(t, "during")
	assert.NotContains(t, standby.log(t), "Reconciled")

	leader.stop(syscall.SIGKILL)
	r.awaitSecret(t, r.createProfile(t, "after", access("oidc")))

	require.Zero(t, standby.stop(syscall.SIGTERM))
	require.NoError(t, r.Get(t.Context(), r.key(objectName), &lease))
	assert.Equal(t, new(""), lease.Spec.HolderIdentity, "a leader that is asked to stop gives up the Lease")
}

func TestDryRunWritesNothing(t *testing.T) {
	t.Parallel()
	r := installChart(t, "dryRun: true")
	writer := r.start(t, "--dry-run=false", "--enable-leader-election=false")
	toUpdate, outdated := r.register(t, "to-update")
	toDelete, unwanted := r.register(t, "to-delete")
	require.Zero(t, writer.stop(syscall.SIGTERM))
	before := r.writes(t)

	r.patch(t, toUpdate, `{"metadata":{"labels":{"env":"prod"}}}`)
	r.advertise(t, toDelete)
	r.createProfile(t, "to-create", access(gcp))
	r.createProfile(t, "to-refuse", access("unheard-of"))

	dryRun := r.start(t)
	for _, verb := range []string{"create", "update", "delete"} {
		dryRun.awaitLog(t, `Dry run.*"verb":"`+verb+`","secret":"cluster-to-`+verb+`"`)
	}
	dryRun.awaitLog(t, "Refused the profile.*unheard-of")
	require.Zero(t, dryRun.stop(syscall.SIGTERM))

	assert.Equal(t, before, r.writes(t))
	r.assertUntouched(t, outdated)
	r.assertUntouched(t, unwanted)
}

func TestListedNamespaces(t *testing.T) {
	t.Parallel()
	east, west := newNamespace(t), newNamespace(t)
	r := installChart(t, "namespaces: ["+east.name+", "+west.name+"]")
	r.createProfile(t, "unwatched", access(gcp))
	replica := r.startAlone(t)
	east.register(t, "prod")
	west.register(t, "prod")
	assert.NotContains(t, replica.log(t), "unwatched")
	r.awaitNoAccessToSecrets(t)
}

// Not parallel: it would register the other tests' profiles too.
func TestAllNamespaces(t *testing.T) {
	r := installChart(t, `namespaces: ["*"]`)
	r.startAlone(t)
	newNamespace(t).register(t, "prod")

	var selectors []string
	for _, request := range r.requestsBy(t, r.username) {
		if request.ObjectRef.Resource == "secrets" && (request.Verb == "list" || request.Verb == "watch") {
			uri, err := url.Parse(request.RequestURI)
			require.NoError(t, err)
			selectors = append(selectors, uri.Query().Get("labelSelector"))
		}
	}
	assert.Equal(t, []string{"argocd.argoproj.io/cluster-profile-name,argocd.argoproj.io/secret-type=cluster"},
		slices.Compact(selectors), "only our own Secrets are cached")
}

func TestNotReadyWithoutPermission(t *testing.T) {
	t.Parallel()
	r := installChart(t, "")
	require.NoError(t, r.DeleteAllOf(t.Context(), &rbacv1.RoleBinding{}, client.InNamespace(r.name)))
	r.awaitNoAccessToSecrets(t)

	replica := startController(t, testBinary(t), r.args)
	replica.awaitLog(t, "is forbidden")
	assert.Equal(t, "ok", get(t, replica.probes+"/healthz"))
	assert.Contains(t, get(t, replica.probes+"/readyz"), "[-]caches failed")
	assert.Zero(t, replica.stop(syscall.SIGTERM), "it still stops when asked")
}

func TestFailuresAtStart(t *testing.T) {
	t.Parallel()
	var withoutCRD controlPlane
	t.Cleanup(func() { assert.NoError(t, withoutCRD.stop()) })
	require.NoError(t, withoutCRD.start(program(t, "etcd"), program(t, "kube-apiserver")))
	brokenFile := writeFile(t, t.TempDir(), "providers.yaml", "\nproviders: none")

	for name, tc := range map[string]struct {
		args   []string
		status int
		want   string
	}{
		"missing CRD": {[]string{"--kubeconfig", withoutCRD.kubeconfig()}, 1, "install the CRD clusterprofiles.multicluster.x-k8s.io"},
		"no cluster":  {nil, 1, "pass --kubeconfig"},
		"bad flag":    {[]string{"--loglevel", "loud"}, 2, `"loud" is not one of`},
		"broken providers file": {
			[]string{"--kubeconfig", sharedControlPlane(t).kubeconfig(), "--clusterprofile-provider-file", brokenFile},
			1, "providers.yaml: line 2: providers must be a list",
		},
	} {
		t.Run(name, func(t *testing.T) {
			replica := startController(t, testBinary(t), tc.args)
			assert.Equal(t, tc.status, replica.wait())
			assert.Contains(t, replica.log(t), tc.want)
		})
	}
}
