package deploy_test

import (
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const socketDir = "/home/argocd/cmp-server/plugins"

var sidecars = []string{"cmpkit-plugin", "cmp-server"}

func TestSidecarsFitThePod(t *testing.T) {
	built := build(t, overlay(t, "plugin", "cmp-server", "askpass"))
	pod := built.pod(t)
	repoServer := pod.container(t, "argocd-repo-server")
	var admitted []int
	for _, rule := range decode[struct {
		Spec struct {
			Ingress []struct{ Ports []struct{ Port int } }
		}
	}](t, built.find(t, "NetworkPolicy", "argocd-repo-server-network-policy")).Spec.Ingress {
		for _, port := range rule.Ports {
			admitted = append(admitted, port.Port)
		}
	}
	assert.ElementsMatch(t, []int{8081, 8084, 8085, 8086}, admitted)

	scratchVolumes := []string{"", repoServer.volumeAt("/tmp")}
	for _, name := range sidecars {
		t.Run(name, func(t *testing.T) {
			sidecar := pod.container(t, name)
			assert.Equal(t, "Always", sidecar.RestartPolicy)
			assert.Equal(t, 999, sidecar.SecurityContext.RunAsUser)
			assert.True(t, sidecar.SecurityContext.ReadOnlyRootFilesystem)
			assert.Contains(t, sidecar.Resources.Limits, "memory", "the budgets follow it")
			for _, socket := range []string{socketDir, repoServer.variable("ARGOCD_ASK_PASS_SOCK")} {
				require.NotEmpty(t, sidecar.volumeAt(socket), socket)
				assert.Equal(t, repoServer.volumeAt(socket), sidecar.volumeAt(socket), socket)
			}
			assert.NotEqual(t, sidecar.volumeAt(socketDir), sidecar.volumeAt(repoServer.variable("ARGOCD_ASK_PASS_SOCK")),
				"the repo server would take the askpass socket for a plugin's")

			assert.NotContains(t, scratchVolumes, sidecar.volumeAt("/tmp"))
			scratchVolumes = append(scratchVolumes, sidecar.volumeAt("/tmp"))

			require.Len(t, sidecar.Ports, 1)
			port := sidecar.Ports[0]
			assert.Equal(t, ":"+strconv.Itoa(port.ContainerPort), sidecar.variable(metricsVariable))
			assert.Contains(t, admitted, port.ContainerPort)
			assert.Contains(t, read(t, "monitoring/prometheus.yaml"), port.Name)
			assert.Contains(t, read(t, "monitoring/podmonitor.yaml"), "port: "+port.Name)
		})
	}
}

func TestAChangedPluginRollsThePod(t *testing.T) {
	dir := overlay(t, "cmp-server")
	before := build(t, dir)
	config := filepath.Join(dir, "cmpkit/cmp-server/plugin.yaml")
	changed := strings.Replace(read(t, config), "v1.0", "v1.1", 1)
	write(t, config, changed)
	after := build(t, dir)

	assert.NotEqual(t, before.configName(t), after.configName(t))
	assert.Equal(t, changed, decode[configMap](t, after.find(t, "ConfigMap", after.configName(t))).Data["plugin.yaml"])
}

func TestComponentsCombineInAnyOrder(t *testing.T) {
	for _, components := range [][]string{{"cmp-server"}, {"askpass", "cmp-server", "plugin"}, {"plugin", "cmp-server", "askpass"}} {
		assertInstallComesFirst(t, build(t, overlay(t, components...)).pod(t))
	}
}

func assertInstallComesFirst(t *testing.T, pod podSpec) {
	t.Helper()
	var names []string
	for _, c := range pod.InitContainers {
		names = append(names, c.Name)
	}
	require.Subset(t, names, []string{"copyutil", "cmp-server-install", "cmp-server"})
	assert.Less(t, slices.Index(names, "cmp-server-install"), slices.Index(names, "cmp-server"))
}

func TestTheOverlaysInTheDocs(t *testing.T) {
	var overlays []manifests
	for block := range strings.SplitSeq(read(t, "../../docs/deploying.md"), "```") {
		if text, found := strings.CutPrefix(block, "yaml\n# kustomization.yaml\n"); found {
			dir := overlay(t)
			write(t, filepath.Join(dir, "kustomization.yaml"), text)
			overlays = append(overlays, build(t, dir))
		}
	}
	require.Len(t, overlays, 2)
	assert.Equal(t, "registry.example.com/cmpkit-plugin:0.1.0", overlays[0].pod(t).container(t, "cmpkit-plugin").Image)

	pod := overlays[1].pod(t)
	assertInstallComesFirst(t, pod)
	assert.Equal(t, "registry.example.com/cmp-server:0.1.0", pod.container(t, "cmp-server-install").Image)
	assert.Equal(t, "registry.example.com/my-tools:1.0", pod.container(t, "cmp-server").Image)
	assert.Equal(t, "2Gi", pod.container(t, "cmp-server").Resources.Limits["memory"])
}
