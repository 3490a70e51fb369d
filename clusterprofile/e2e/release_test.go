package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	chart = "../deploy/chart"
	// objectName names the Helm release and everything that either packaging installs.
	objectName = "argocd-clusterprofile-controller"

	oidcProviders = `providers:
  - name: oidc
    execConfig: {apiVersion: client.authentication.k8s.io/v1, command: kubelogin}
`
)

// namespace is a test's own corner of the shared control plane.
type namespace struct {
	*controlPlane
	name string
}

func newNamespace(t testing.TB) namespace {
	t.Helper()
	return sharedControlPlane(t).newNamespace(t)
}

func (p *controlPlane) newNamespace(t testing.TB) namespace {
	t.Helper()
	object := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "test-"}}
	require.NoError(t, p.Create(t.Context(), object))
	return namespace{p, object.Name}
}

func (ns namespace) meta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: ns.name, Name: name}
}

func (ns namespace) key(name string) client.ObjectKey {
	return client.ObjectKey{Namespace: ns.name, Name: name}
}

// release is an installed controller. No kubelet runs here, so it does a
// kubelet's part: the Deployment's arguments, ConfigMap and service account go
// to a local process.
type release struct {
	namespace
	args     []string
	username string
	volume   string
}

func writeFile(t testing.TB, dir, name, text string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func installChart(t testing.TB, values string) *release {
	t.Helper()
	return newNamespace(t).installChart(t, values)
}

func (ns namespace) installChart(t testing.TB, values string) *release {
	t.Helper()
	run(t, "helm", "install", objectName, chart, "--kubeconfig", ns.kubeconfig(), "--namespace", ns.name,
		"--values", writeFile(t, t.TempDir(), "values.yaml", values))
	return loadRelease(t, ns)
}

func loadRelease(t testing.TB, ns namespace) *release {
	t.Helper()
	var deployment appsv1.Deployment
	require.NoError(t, ns.Get(t.Context(), ns.key(objectName), &deployment))
	pod := deployment.Spec.Template.Spec
	r := &release{namespace: ns, volume: t.TempDir(), username: "system:serviceaccount:" + ns.name + ":" + pod.ServiceAccountName}

	require.NoError(t, os.Symlink("..data/providers.yaml", filepath.Join(r.volume, "providers.yaml")))
	r.mountProviders(t, ns.providersFile(t, pod.Volumes[0]))

	for _, arg := range pod.Containers[0].Args {
		r.args = append(r.args, strings.Replace(arg, pod.Containers[0].VolumeMounts[0].MountPath, r.volume, 1))
	}
	r.args = append(r.args, "--kubeconfig", ns.serviceAccountKubeconfig(t, pod.ServiceAccountName))
	return r
}

// providersFile returns what the kubelet would put at providers.yaml.
func (ns namespace) providersFile(t testing.TB, volume corev1.Volume) string {
	t.Helper()
	key := func(items []corev1.KeyToPath) string {
		if len(items) == 0 {
			return "providers.yaml"
		}
		require.Equal(t, "providers.yaml", items[0].Path)
		return items[0].Key
	}
	if volume.Secret != nil {
		var secret corev1.Secret
		require.NoError(t, ns.Get(t.Context(), ns.key(volume.Secret.SecretName), &secret))
		return string(secret.Data[key(volume.Secret.Items)])
	}
	var configMap corev1.ConfigMap
	require.NoError(t, ns.Get(t.Context(), ns.key(volume.ConfigMap.Name), &configMap))
	return configMap.Data[key(volume.ConfigMap.Items)]
}

// mountProviders swaps a symlink, as the kubelet does when a ConfigMap changes.
func (r *release) mountProviders(t testing.TB, text string) {
	t.Helper()
	dir, link := t.TempDir(), filepath.Join(r.volume, "..data_tmp")
	writeFile(t, dir, "providers.yaml", text)
	require.NoError(t, os.Symlink(dir, link))
	require.NoError(t, os.Rename(link, filepath.Join(r.volume, "..data")))
}

func (ns namespace) token(t testing.TB, serviceAccount string) string {
	t.Helper()
	var request authenticationv1.TokenRequest
	require.NoError(t, ns.SubResource("token").Create(t.Context(), &corev1.ServiceAccount{ObjectMeta: ns.meta(serviceAccount)}, &request))
	return request.Status.Token
}

func (ns namespace) serviceAccountKubeconfig(t testing.TB, serviceAccount string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "kubeconfig")
	require.NoError(t, clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{"hub": {Server: ns.env.Config.Host, CertificateAuthorityData: ns.env.Config.CAData}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{"pod": {Token: ns.token(t, serviceAccount)}},
		Contexts:       map[string]*clientcmdapi.Context{"pod": {Cluster: "hub", AuthInfo: "pod", Namespace: ns.name}},
		CurrentContext: "pod",
	}, path))
	return path
}

// start runs a replica, and waits until it is ready.
func (r *release) start(t testing.TB, extraArgs ...string) *controller {
	t.Helper()
	replica := startController(t, testBinary(t), slices.Concat(r.args, []string{"--debug"}, extraArgs))
	eventually(t, func(c *assert.CollectT) { assert.Equal(c, "ok", get(c, replica.probes+"/readyz")) })
	return replica
}

// startAlone does without a Lease, which a starved machine could lose.
func (r *release) startAlone(t testing.TB) *controller {
	t.Helper()
	return r.start(t, "--enable-leader-election=false")
}

// writes lists every attempt to write that reached the API server, as "verb resource".
func (r *release) writes(t testing.TB) []string {
	t.Helper()
	var writes []string
	for _, request := range r.requestsBy(t, r.username) {
		if !slices.Contains([]string{"get", "list", "watch"}, request.Verb) {
			writes = append(writes, request.Verb+" "+request.ObjectRef.Resource)
		}
	}
	return writes
}

// awaitNoAccessToSecrets checks the release's own namespace.
func (r *release) awaitNoAccessToSecrets(t testing.TB) {
	t.Helper()
	eventually(t, func(c *assert.CollectT) {
		review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
			User:               r.username,
			ResourceAttributes: &authorizationv1.ResourceAttributes{Namespace: r.name, Verb: "list", Resource: "secrets"},
		}}
		require.NoError(c, r.Create(t.Context(), review))
		assert.False(c, review.Status.Allowed)
	})
}
