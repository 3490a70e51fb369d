package e2e

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/cluster-inventory-api/apis/v1alpha1"
)

const duplicateMember = "DuplicateInventoryMemberID"

func (ns namespace) join(t testing.TB, profile *v1alpha1.ClusterProfile, member string) {
	t.Helper()
	ns.patch(t, profile, `{"metadata":{"labels":{"multicluster.x-k8s.io/inventory-member-id":"`+member+`"}}}`)
}

func (ns namespace) createMember(t testing.TB, name, member string, providers ...v1alpha1.AccessProvider) *v1alpha1.ClusterProfile {
	t.Helper()
	profile := ns.createProfile(t, name)
	ns.join(t, profile, member)
	ns.advertise(t, profile, providers...)
	return profile
}

func TestOneSecretForEachMember(t *testing.T) {
	t.Parallel()
	east, west := newNamespace(t), newNamespace(t)
	r := installChart(t, "namespaces: ["+east.name+", "+west.name+"]")
	unusable := east.createMember(t, "a", "prod", access("unheard-of"))
	oldest := east.createMember(t, "b", "prod", access(gcp))
	youngest := east.createMember(t, "c", "prod", access(gcp))
	replica := r.startAlone(t)
	registered := func() []string { return slices.Sorted(maps.Keys(east.clusterSecrets(t))) }

	secret := east.awaitSecret(t, oldest)
	assert.Contains(t, east.awaitEvent(t, youngest, duplicateMember), `profile "b"`)
	west.awaitSecret(t, west.createMember(t, "d", "prod", access(gcp)))

	east.advertise(t, unusable, access(gcp))
	assert.Contains(t, east.awaitEvent(t, unusable, duplicateMember), `profile "b"`)
	assert.Equal(t, []string{"cluster-b"}, registered(), "an older profile does not displace a registered one")

	require.NoError(t, east.Delete(t.Context(), oldest))
	east.awaitGone(t, secret)
	east.awaitSecret(t, unusable)
	assert.Equal(t, []string{"cluster-a"}, registered(), "the oldest takes over from a deleted one")

	east.advertise(t, unusable)
	east.awaitSecret(t, youngest)
	assert.Equal(t, []string{"cluster-c"}, registered(), "and from one that advertises nothing")

	east.advertise(t, unusable, access(gcp))
	replica.awaitReconciled(t, unusable)
	east.join(t, youngest, "staging")
	east.awaitSecret(t, unusable)

	east.join(t, youngest, "prod")
	replica.awaitMetric(t, `argocd_clusterprofile_refused_profiles{reason="`+duplicateMember+`"} 2`)
	require.NoError(t, east.Delete(t.Context(), east.clusterSecrets(t)["cluster-a"]))
	replica.awaitMetric(t, `argocd_clusterprofile_refused_profiles{reason="`+duplicateMember+`"} 1`)
	assert.Equal(t, []string{"cluster-c"}, registered(), "deleting one of two Secrets settles it")

	for _, name := range []string{"empty-1", "empty-2"} {
		east.awaitSecret(t, east.createMember(t, name, "", access(gcp)))
	}
}

func TestSiblingsThatBecomeUsableTogether(t *testing.T) {
	t.Parallel()
	r := installChart(t, "")
	replica := r.startAlone(t)
	const members = 15
	for i := range members {
		member := fmt.Sprint("member-", i)
		older, younger := r.createMember(t, member+"-a", member), r.createMember(t, member+"-b", member)
		r.advertise(t, younger, access(gcp))
		r.advertise(t, older, access(gcp))
		replica.awaitReconciled(t, older)
		replica.awaitReconciled(t, younger)
	}
	replica.awaitMetric(t, fmt.Sprintf(`argocd_clusterprofile_refused_profiles{reason="%s"} %d`, duplicateMember, members))
	eventually(t, func(c *assert.CollectT) { assert.Len(c, r.clusterSecrets(t), members) })
}
