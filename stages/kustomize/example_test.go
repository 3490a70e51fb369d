package kustomize_test

import (
	"context"
	"fmt"
	"testing/fstest"

	"github.com/cmpkit/cmpkit/cmp"
	"github.com/cmpkit/cmpkit/params"
	"github.com/cmpkit/cmpkit/stages/kustomize"
)

func ExamplePlugin() {
	server := cmp.Server{Plugins: []cmp.Definition{{Name: "kustomize", Plugin: kustomize.Plugin{}}}}
	objects, err := server.Render(context.Background(), cmp.Source{
		Repo:   fstest.MapFS{"kustomization.yaml": {Data: []byte("configMapGenerator: [{name: web, literals: [tier=prod]}]")}},
		Params: params.Values{params.String("name-prefix", "shop-")},
	})
	fmt.Println(objects[0]["metadata"], err)
	// Output: map[name:shop-web-hbgtgh7t5b] <nil>
}

func ExampleStage() {
	namespace := cmp.GenerateFunc(func(_ context.Context, req *cmp.Request) (cmp.Manifests, error) {
		return cmp.Objects(cmp.Object{"apiVersion": "v1", "kind": "Namespace", "metadata": cmp.Object{"name": req.App.Name}})
	})
	plugin := cmp.Pipe(cmp.Definition{Name: "namespace", Plugin: namespace}, kustomize.Stage{})
	plugin.Isolated = false // an example has no cmp.Main to start workers
	server := cmp.Server{Plugins: []cmp.Definition{plugin}}
	objects, err := server.Render(context.Background(), cmp.Source{
		Repo: fstest.MapFS{"kustomization.yaml": {Data: []byte("labels: [{pairs: {team: shop}}]")}},
		App:  cmp.App{Name: "web"},
	})
	fmt.Println(objects[0]["metadata"], err)
	// Output: map[labels:map[team:shop] name:web] <nil>
}
