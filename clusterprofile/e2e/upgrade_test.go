package e2e

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clientcmdv1 "k8s.io/client-go/tools/clientcmd/api/v1"
	"sigs.k8s.io/cluster-inventory-api/apis/v1alpha1"
	"sigs.k8s.io/yaml"
)

// storedCluster is what the Secret in format-v1.yaml was built from.
var storedCluster = clientcmdv1.Cluster{
	Server: server, TLSServerName: "api.prod", CertificateAuthorityData: []byte("ca"),
	ProxyURL: "socks5://proxy.example.com:1080", DisableCompression: true,
	Extensions: []clientcmdv1.NamedExtension{{
		Name: "client.authentication.k8s.io/exec", Extension: runtime.RawExtension{Raw: []byte(`{"clusterName":"prod-eu"}`)},
	}},
}

func TestFormatVersion1SurvivesAnUpgrade(t *testing.T) {
	t.Parallel()
	const account = "012345678901"
	for arg, corrected := range map[string]string{account: account, "{{ .ClusterProfileName }}": "prod"} {
		read := func(name string) string {
			data, err := os.ReadFile("../testdata/" + name)
			require.NoError(t, err)
			return strings.Replace(string(data), account, arg, 1)
		}
		r := installChart(t, read("providers.yaml"))
		profile := r.createProfile(t, "prod", offering("other", gcp), v1alpha1.AccessProvider{Name: "secretreader", Cluster: storedCluster})
		var stored corev1.Secret
		require.NoError(t, yaml.UnmarshalStrict([]byte(read("format-v1.yaml")), &stored))
		stored.Namespace, stored.OwnerReferences[0].UID = r.name, profile.UID
		require.NoError(t, r.Create(t.Context(), &stored))

		r.startAlone(t).awaitReconciled(t, profile)

		secrets := r.clusterSecrets(t)
		require.Len(t, secrets, 1)
		require.Contains(t, secrets, stored.Name)
		assert.Equal(t, stored.UID, secrets[stored.Name].UID)
		stored.Data["config"] = []byte(strings.Replace(string(stored.Data["config"]), arg, corrected, 1))
		assert.Equal(t, stored.Data, secrets[stored.Name].Data)
	}
}
