package deploy_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cmpkit/cmpkit/cmp"
)

// The chart copies these values into the pod, so what holds for the components
// holds for values that equal them.

func patchedPod(t *testing.T, component string) cmp.Object {
	t.Helper()
	return decode[struct {
		Spec struct{ Template struct{ Spec cmp.Object } }
	}](t, read(t, "kustomize/"+component+"/repo-server.yaml")).Spec.Template.Spec
}

type chartValues struct {
	RepoServer cmp.Object
	Configs    struct {
		Cmp struct {
			Create  bool
			Plugins map[string]cmp.Object
		}
	}
}

func TestPluginValuesEqualTheComponent(t *testing.T) {
	assert.Equal(t, patchedPod(t, "plugin"), decode[chartValues](t, read(t, "helm/plugin.yaml")).RepoServer)
}

func TestAskpassValuesEqualTheComponent(t *testing.T) {
	values := decode[chartValues](t, read(t, "helm/askpass.yaml")).RepoServer
	values["name"] = "argocd-repo-server"
	assert.Equal(t, patchedPod(t, "askpass"), cmp.Object{"containers": []any{values}})
}

func TestCmpServerValuesEqualTheComponent(t *testing.T) {
	values := decode[chartValues](t, read(t, "helm/cmp-server.yaml"))
	plugin := decode[struct {
		Metadata struct{ Name string }
		Spec     cmp.Object
	}](t, read(t, "kustomize/cmp-server/plugin.yaml"))
	assert.True(t, values.Configs.Cmp.Create)
	assert.Equal(t, map[string]cmp.Object{plugin.Metadata.Name: plugin.Spec}, values.Configs.Cmp.Plugins)

	// The chart has a ConfigMap of its own, with each plugin as NAME.yaml.
	want := patchedPod(t, "cmp-server")
	volumes, isList := want["volumes"].([]any)
	require.True(t, isList)
	volumes[0] = cmp.Object{"name": "cmp-server-config", "configMap": cmp.Object{
		"name": "argocd-cmp-cm", "items": []any{cmp.Object{"key": plugin.Metadata.Name + ".yaml", "path": "plugin.yaml"}},
	}}
	assert.Equal(t, want, values.RepoServer)
}
