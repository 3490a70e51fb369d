package fetch_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing/fstest"

	"github.com/cmpkit/cmpkit/cmp"
	"github.com/cmpkit/cmpkit/stages/fetch"
)

func ExampleFetcher() {
	releases := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, "{apiVersion: v1, kind: Namespace, metadata: {name: operators}}")
	}))
	defer releases.Close()

	fetcher := &fetch.Fetcher{Hosts: []string{"127.0.0.1"}, PlainHTTP: true}
	plugin := cmp.Definition{Name: "release", Plugin: cmp.GenerateFunc(func(ctx context.Context, req *cmp.Request) (cmp.Manifests, error) {
		download, err := fetcher.File(ctx, req, releases.URL+"/install.yaml")
		if err != nil {
			return nil, err
		}
		return cmp.Parse("install.yaml", download.Data)
	})}.Grant(fetcher.Grants())

	server := cmp.Server{Plugins: []cmp.Definition{plugin}}
	objects, err := server.Render(context.Background(), cmp.Source{Repo: fstest.MapFS{"README": {}}})
	fmt.Println(objects, err)
	// Output: [map[apiVersion:v1 kind:Namespace metadata:map[name:operators]]] <nil>
}
