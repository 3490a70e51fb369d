package e2e

import (
	"maps"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

func TestGarbageCollection(t *testing.T) {
	t.Parallel()
	r := installChart(t, "")
	replica := r.startAlone(t)

	foreground, secret := r.register(t, "foreground")
	require.NoError(t, r.Delete(t.Context(), foreground, client.PropagationPolicy(metav1.DeletePropagationForeground)))
	r.awaitGone(t, foreground)
	r.awaitGone(t, secret)

	background, secret := r.register(t, "background")
	require.Zero(t, replica.stop(syscall.SIGTERM))
	require.NoError(t, r.Delete(t.Context(), background))
	r.awaitGone(t, secret)

	assert.NotContains(t, r.writes(t), "delete secrets")
}

func TestOneWriteAndThenNone(t *testing.T) {
	t.Parallel()
	r := installChart(t, "")
	replica := r.startAlone(t)
	profile, _ := r.register(t, "prod")
	r.heartbeat(t, profile)
	replica.awaitReconciled(t, profile)
	replica.awaitMetric(t, `argocd_clusterprofile_secret_writes_total{verb="create"} 1`)

	require.Zero(t, replica.stop(syscall.SIGTERM))
	r.startAlone(t).awaitReconciled(t, profile)

	assert.Equal(t, []string{"create secrets"}, r.writes(t))
}

func TestLifecycle(t *testing.T) {
	t.Parallel()
	r := installChart(t, oidcProviders)
	replica := r.startAlone(t)

	t.Run("the Secret follows the profile", func(t *testing.T) {
		profile, secret := r.register(t, "follows")
		ourLabels := maps.Clone(secret.Labels)
		r.patch(t, secret, `{"metadata":{"annotations":{"team.example.com/note":"kept"}}}`)

		r.patch(t, profile, `{"metadata":{"labels":{"env":"prod"}}}`)
		r.awaitSecret(t, profile, func(c *assert.CollectT, s *corev1.Secret) { assert.Equal(c, "prod", s.Labels["env"]) })
		r.patch(t, profile, `{"metadata":{"labels":{"env":null}}}`)
		r.awaitSecret(t, profile, func(c *assert.CollectT, s *corev1.Secret) { assert.Equal(c, ourLabels, s.Labels) })

		r.advertise(t, profile, access(gcp), access("oidc"))
		assert.Equal(t, map[string]string{
			"cmpkit.github.io/format-version":         "1",
			"cmpkit.github.io/access-provider":        "oidc",
			"argocd.argoproj.io/cluster-profile-name": "follows",
			"team.example.com/note":                   "kept",
		}, r.awaitSecret(t, profile, configContains("kubelogin")).Annotations)
	})

	t.Run("drift is repaired", func(t *testing.T) {
		profile, want := r.register(t, "drift")
		isRestored := func(c *assert.CollectT, s *corev1.Secret) {
			assert.Equal(c, want.Data, s.Data)
			assert.Equal(c, want.Labels, s.Labels)
			assert.Equal(c, want.Annotations, s.Annotations)
		}
		for _, drift := range []string{
			`{"data":{"config":"e30=","name":null,"stray":"eA=="}}`,
			`{"metadata":{"labels":{"stray":"x"}}}`,
			`{"metadata":{"labels":null}}`, // which also hides it from the cache
			`{"metadata":{"annotations":null}}`,
			`{"immutable":true,"data":{"config":"e30="}}`,
		} {
			r.patch(t, want.DeepCopy(), drift)
			r.awaitSecret(t, profile, isRestored)
		}
		require.NoError(t, r.Delete(t.Context(), want))
		r.awaitSecret(t, profile, isRestored)
	})

	t.Run("an operator's restriction survives", func(t *testing.T) {
		profile, secret := r.register(t, "restricted")
		r.patch(t, secret, `{"stringData":{"project":"team-a","config":"{}"}}`)
		assert.Equal(t, "team-a", string(r.awaitSecret(t, profile, configContains("gcp")).Data["project"]))
	})

	t.Run("advertising nothing removes the Secret", func(t *testing.T) {
		profile, secret := r.register(t, "silent")
		r.advertise(t, profile)
		r.awaitGone(t, secret)
		assert.Contains(t, r.awaitEvent(t, profile, "SecretDeleted"), "cluster-silent")
	})

	t.Run("credentialProviders alone keep the Secret", func(t *testing.T) {
		profile, secret := r.register(t, "deprecated")
		profile.Status.CredentialProviders = profile.Status.AccessProviders
		r.advertise(t, profile)
		replica.awaitReconciled(t, profile)
		now := r.awaitSecret(t, profile)
		assert.Equal(t, secret.UID, now.UID)
		assert.Equal(t, secret.Data, now.Data)
	})

	t.Run("the Secret is kept until its provider is withdrawn", func(t *testing.T) {
		profile, secret := r.register(t, "kept")
		broken := access(gcp)
		broken.Cluster.Server = ""
		r.advertise(t, profile, broken)
		assert.Contains(t, r.awaitEvent(t, profile, "InvalidProvider"), "server is empty")
		r.assertUntouched(t, secret)

		r.advertise(t, profile, access("100%s"+strings.Repeat("-long", 300)))
		r.awaitGone(t, secret)
		assert.Contains(t, r.awaitEvent(t, profile, "UnknownProvider"), "100%s-long")
		replica.awaitMetric(t, `argocd_clusterprofile_refusals_total{reason="InvalidProvider"} 1`)
		replica.awaitMetric(t, `argocd_clusterprofile_refused_profiles{reason="InvalidProvider"} 0`)
		replica.awaitMetric(t, `argocd_clusterprofile_refused_profiles{reason="UnknownProvider"} 1`)

		require.NoError(t, r.Delete(t.Context(), profile))
		replica.awaitMetric(t, `argocd_clusterprofile_refused_profiles{reason="UnknownProvider"} 0`)
	})

	t.Run("a re-created profile recovers", func(t *testing.T) {
		profile, _ := r.register(t, "again")
		require.NoError(t, r.Delete(t.Context(), profile))
		profile, secret := r.register(t, "again")

		// A finalizer makes sure that the predecessor's Secret is still there.
		r.patch(t, secret, `{"metadata":{"finalizers":["example.com/hold"]}}`)
		require.NoError(t, r.Delete(t.Context(), profile))
		r.awaitSecret(t, profile, func(c *assert.CollectT, s *corev1.Secret) { assert.NotNil(c, s.DeletionTimestamp) })
		profile = r.createProfile(t, "again", access(gcp))
		replica.awaitReconciled(t, profile)
		r.patch(t, secret, `{"metadata":{"finalizers":null}}`)
		r.awaitSecret(t, profile, func(c *assert.CollectT, s *corev1.Secret) { assert.Nil(c, s.DeletionTimestamp) })
	})

	t.Run("the longest name is accepted", func(t *testing.T) {
		profile := r.createProfile(t, strings.Repeat("a", 253), access(gcp))
		replica.awaitReconciled(t, profile)
		var secrets corev1.SecretList
		require.NoError(t, r.List(t.Context(), &secrets, client.InNamespace(r.name),
			client.MatchingLabels{"argocd.argoproj.io/cluster-profile-name": strings.Repeat("a", 30) + "_32859a3ab65ac52932e16fad60606536"}))
		require.Len(t, secrets.Items, 1)
		assert.Equal(t, profile.Name, string(secrets.Items[0].Data["name"]))
	})
}

func TestForeignSecretIsLeftAlone(t *testing.T) {
	t.Parallel()
	r := installChart(t, "")
	replica := r.startAlone(t)
	foreign := &corev1.Secret{ObjectMeta: r.meta("cluster-prod"), StringData: map[string]string{"server": "https://theirs.example.com"}}
	require.NoError(t, r.Create(t.Context(), foreign))

	profile := r.createProfile(t, "prod", access(gcp))
	assert.Contains(t, r.awaitEvent(t, profile, "SecretNotOwned"), `"cluster-prod"`)
	r.heartbeat(t, profile)
	replica.awaitReconciled(t, profile)
	replica.awaitMetric(t, `argocd_clusterprofile_refusals_total{reason="SecretNotOwned"} 1`)

	r.advertise(t, profile)
	replica.awaitReconciled(t, profile)
	r.advertise(t, profile, access(gcp))
	replica.awaitReconciled(t, profile)
	r.assertUntouched(t, foreign)
	assert.Subset(t, []string{"create events"}, r.writes(t))

	require.NoError(t, r.Delete(t.Context(), foreign))
	r.awaitSecret(t, profile)
	replica.awaitMetric(t, `argocd_clusterprofile_refused_profiles{reason="SecretNotOwned"} 0`)
}

func (r *release) forbidSecrets(t *testing.T) *corev1.ResourceQuota {
	// No quota controller runs here, so the test writes the status that admission reads.
	quota := &corev1.ResourceQuota{ObjectMeta: r.meta("no-secrets")}
	require.NoError(t, r.Create(t.Context(), quota))
	require.NoError(t, r.Status().Patch(t.Context(), quota, client.RawPatch(client.Merge.Type(),
		[]byte(`{"status":{"hard":{"secrets":"0"},"used":{"secrets":"0"}}}`))))
	eventually(t, func(c *assert.CollectT) {
		assert.ErrorContains(c, r.Create(t.Context(), &corev1.Secret{ObjectMeta: r.meta("probe")}, client.DryRunAll), "quota")
	})
	return quota
}

func TestRejectedWriteIsReportedAndRetried(t *testing.T) {
	t.Parallel()
	r := installChart(t, "")
	quota := r.forbidSecrets(t)
	replica := r.startAlone(t)

	profile := r.createProfile(t, "prod", access(gcp))
	assert.Contains(t, r.awaitEvent(t, profile, "WriteRejected"), "exceeded quota")
	replica.awaitMetric(t, `argocd_clusterprofile_refused_profiles{reason="WriteRejected"} 1`)

	require.NoError(t, r.Delete(t.Context(), quota))
	secret := r.awaitSecret(t, profile)

	// An immutable Secret is not deleted for a successor that would be turned down.
	r.forbidSecrets(t)
	r.patch(t, secret.DeepCopy(), `{"immutable":true,"stringData":{"project":"team-a","stray":"x"}}`)
	replica.awaitLog(t, `cannot replace Secret.*exceeded quota`)
	kept := r.awaitSecret(t, profile)
	assert.Equal(t, secret.UID, kept.UID)
	assert.Equal(t, "team-a", string(kept.Data["project"]))
}

func TestProvidersFileReloads(t *testing.T) {
	t.Parallel()
	r := installChart(t, "")
	replica := r.startAlone(t)
	profile := r.createProfile(t, "prod", access("oidc"))
	assert.Contains(t, r.awaitEvent(t, profile, "UnknownProvider"), `"oidc"`)

	r.mountProviders(t, oidcProviders)
	secret := r.awaitSecret(t, profile, configContains("kubelogin"))

	r.mountProviders(t, strings.Replace(oidcProviders, "command", "cmd", 1))
	replica.awaitLog(t, `Keeping the last good providers.*providers.yaml: line 3: .*cmd`)
	replica.awaitMetric(t, "argocd_clusterprofile_provider_file_broken 1")
	r.awaitSecret(t, r.createProfile(t, "later", access("oidc")), configContains("kubelogin"))

	r.mountProviders(t, oidcProviders+`  - {name: odd, execConfig: {apiVersion: client.authentication.k8s.io/v1, command: "{{ .Region }}"}}`)
	replica.awaitLog(t, `"WARN".*A placeholder is left as written.*Region`)

	r.mountProviders(t, "providers: []")
	replica.awaitMetric(t, "argocd_clusterprofile_provider_file_broken 0")
	replica.awaitMetric(t, `argocd_clusterprofile_refused_profiles{reason="UnknownProvider"} 2`)
	r.assertUntouched(t, secret)
}
