package e2e

import (
	"fmt"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestKustomizeManifests(t *testing.T) {
	t.Parallel()
	ns := newNamespace(t)
	overlay := t.TempDir()
	resolved, err := filepath.EvalSymlinks(overlay)
	require.NoError(t, err)
	base, err := filepath.Abs("../deploy/kustomize")
	require.NoError(t, err)
	base, err = filepath.Rel(resolved, base) // Kustomize takes no absolute paths
	require.NoError(t, err)
	writeFile(t, overlay, "kustomization.yaml", fmt.Sprintf("namespace: %s\nresources: [%q]\n", ns.name, base))
	manifests := writeFile(t, t.TempDir(), "manifests.yaml", run(t, "kustomize", "build", overlay))
	run(t, "kubectl", "--kubeconfig", ns.kubeconfig(), "apply", "-f", manifests)

	loadRelease(t, ns).start(t)
	profile, secret := ns.register(t, "prod")
	ns.advertise(t, profile, access("argo-cd-builtin-azure"))
	ns.awaitSecret(t, profile, configContains("azure"))
	ns.advertise(t, profile)
	ns.awaitGone(t, secret)
	assert.Contains(t, ns.awaitEvent(t, profile, "SecretDeleted"), secret.Name)
}

func render(t *testing.T, values string) (string, error) {
	t.Helper()
	return tryRun(t, "helm", "template", objectName, chart, "--include-crds", "--values", writeFile(t, t.TempDir(), "values.yaml", values))
}

func TestChartObjects(t *testing.T) {
	t.Parallel()
	always := []string{"ServiceAccount", "ConfigMap", "Deployment"}
	topLevelKind := regexp.MustCompile(`(?m)^kind: (\w+)$`)
	for values, want := range map[string]struct {
		kinds []string
		text  string
	}{
		"replicaCount: 3":                  {[]string{"Role", "RoleBinding", "Role", "RoleBinding"}, "replicas: 3"},
		"leaderElection: {enabled: false}": {[]string{"Role", "RoleBinding"}, "--enable-leader-election=false"},
		`namespaces: ["*"]`:                {[]string{"ClusterRole", "ClusterRoleBinding", "Role", "RoleBinding"}, "namespaces=*"},
		"vpa: {enabled: true}":             {[]string{"Role", "RoleBinding", "Role", "RoleBinding", "VerticalPodAutoscaler"}, `updateMode: "Recreate"`},
	} {
		manifests, err := render(t, values)
		require.NoError(t, err)
		var kinds []string
		for _, match := range topLevelKind.FindAllStringSubmatch(manifests, -1) {
			kinds = append(kinds, match[1])
		}
		assert.ElementsMatch(t, append(want.kinds, always...), kinds, values)
		assert.Contains(t, manifests, want.text)
	}
}

func TestChartRejectsBadValues(t *testing.T) {
	t.Parallel()
	const execConfig = "execConfig: {apiVersion: client.authentication.k8s.io/v1, command: x}"
	for _, tc := range []struct{ values, want string }{
		{"replicas: 2", "replicas"},
		{"replicaCount: two", "replicaCount"},
		{"{replicaCount: 2, leaderElection: {enabled: false}}", "needs leaderElection.enabled"},
		{`namespaces: ["*", a]`, "must stand alone"},
		{`namespaces: ["a,b"]`, "a,b"},
		{"providers: [{name: a}]", "execConfig"},
		{"providers: [{name: argo-cd-builtin-aws, " + execConfig + "}]", "name"},
		{oidcProviders + "  - {name: oidc, " + execConfig + "}", `"oidc" is repeated`},
	} {
		_, err := render(t, tc.values)
		require.Error(t, err, tc.values)
		assert.Regexp(t, `(?s)Error: .*`+regexp.QuoteMeta(tc.want), err.Error())
	}
}
