package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing/fstest"
	"time"

	"github.com/cmpkit/cmpkit/cmp"
	"github.com/cmpkit/cmpkit/internal/testing/rig"
	"github.com/cmpkit/cmpkit/internal/units"
)

const (
	helmKustomize = "helm-kustomize-v1.0"
	// helmKustomizeYAML is the usual shell plugin.
	helmKustomizeYAML = `apiVersion: argoproj.io/v1alpha1
kind: ConfigManagementPlugin
metadata: {name: helm-kustomize}
spec:
  version: v1.0
  generate:
    command: [sh, -c, 'helm template . --name-template "$ARGOCD_APP_NAME" --namespace "$ARGOCD_APP_NAMESPACE" --include-crds > all.yaml && kustomize build']
`
	manyTenants = 20
)

func (b *bench) shellPipeline(socketDir string) sidecar {
	return b.startStock(socketDir, helmKustomize, helmKustomizeYAML)
}

func (b *bench) nativePipeline(socketDir string) sidecar {
	return b.startOurs(socketDir, helmKustomize, "stages/cmd/helm-kustomize-plugin")
}

// afterRest keeps the start of a sidecar's next spare worker out of a side's time.
func (b *bench) afterRest(s sidecar, turn side) side {
	return func() func() answer {
		rig.Await(b.t, "the workers to rest", func() bool { return !slices.ContainsFunc(rig.Children(s.Process.Process.Pid), rig.Busy) })
		return turn()
	}
}

func (b *bench) helmAndKustomize() {
	atSocket := func(app func() chart, tenants int) func() (side, side) {
		return func() (side, side) {
			native := b.nativePipeline(rig.Dir(b.t))
			peer, ours := b.generatingChart(b.shellPipeline(rig.Dir(b.t)), app(), tenants), b.generatingChart(native, app(), tenants)
			if tenants > 1 {
				// A tenant's first render also fills its cache.
				for range tenants {
					peer()
					ours()()
				}
				peer = b.afterRest(native, peer)
			}
			return peer, ours
		}
	}
	for _, r := range []row{
		{name: "helm-kustomize: small, socket", quick: true, sides: atSocket(b.smallChart, 1)},
		{name: "helm-kustomize: small, repo server", quick: true, sides: func() (side, side) {
			return b.renderingChart(b.repoServer("shell pipeline", b.shellPipeline), b.smallChart(), helmKustomize),
				b.renderingChart(b.repoServer("native pipeline", b.nativePipeline), b.smallChart(), helmKustomize)
		}},
		{name: "helm-kustomize: 130 objects, socket", sides: atSocket(b.largeChart, 1)},
		{name: "helm-kustomize: small chart alone; the peer is built-in Helm", quick: true, sides: func() (side, side) {
			server := b.repoServer("native pipeline", b.nativePipeline)
			return b.renderingChart(server, b.smallChart().withoutKustomization(), ""), b.renderingChart(server, b.smallChart().withoutKustomization(), helmKustomize)
		}},
		{name: "helm-kustomize: small, socket, 20 tenants in turn", quick: true, sides: atSocket(b.smallChart, manyTenants)},
	} {
		b.compare(r)
	}
}

// generatingChart changes the app each turn, and gives it to the next tenant.
func (b *bench) generatingChart(s sidecar, app chart, tenants int) side {
	turn := 0
	return func() func() answer {
		turn++
		upload := rig.Pack(b.t, cmp.Source{Repo: fstest.MapFS(app.change(turn)), App: cmp.App{
			Name: "demo", Namespace: "demo-ns", Project: fmt.Sprint("team-", turn%tenants), RepoURL: "https://example.com/apps.git",
			Revision: fmt.Sprintf("%040x", turn),
		}})
		return b.generating(s, helmKustomize, upload, same)()
	}
}

// renderingChart commits a change to the app each turn.
func (b *bench) renderingChart(server *rig.RepoServer, app chart, plugin string) side {
	repo, turn := rig.NewRepo(b.t, fstest.MapFS(app)), 0
	return func() func() answer {
		turn++
		rig.Must(b.t, os.WriteFile(filepath.Join(repo.Dir, "values.yaml"), app.change(turn)["values.yaml"].Data, 0o644))
		rig.Git(b.t, repo.Dir, "commit", "--quiet", "--all", "--message=again")
		return b.render(server, rig.App{RepoURL: repo.URL, Plugin: plugin})
	}
}

// helmAndKustomizeMemory measures a new sidecar and its workers at their largest between
// renders, and at rest, once the tenants' workers have ended.
func (b *bench) helmAndKustomizeMemory() {
	for _, load := range []struct {
		name             string
		app              func() chart
		tenants, renders int
	}{
		{"idle", b.smallChart, 1, 0},
		{"idle after small charts", b.smallChart, 1, 60},
		{"idle after small charts of 20 tenants in turn", b.smallChart, manyTenants, 60},
		{"idle after charts of 130 objects", b.largeChart, 1, 3},
	} {
		name := "memory: helm-kustomize, " + load.name
		if !b.only.MatchString(name) {
			continue
		}
		s := b.nativePipeline(rig.Dir(b.t))
		turn, most := b.generatingChart(s, load.app(), load.tenants), int64(0)
		for range load.renders {
			turn()()
			most = max(most, rig.Memory(s.Process.Process.Pid))
		}
		time.Sleep(7 * time.Second)
		idle := rig.Memory(s.Process.Process.Pid)
		fmt.Printf("%s: %s, or %s with shared pages counted once; at most %s between renders\n",
			name, units.Bytes(idle), units.Bytes(sharedOnce(s.Process.Process.Pid)), units.Bytes(max(most, idle)))
	}
}
