package envsubst_test

import (
	"context"
	"fmt"
	"os"

	"github.com/cmpkit/cmpkit/cmp"
	"github.com/cmpkit/cmpkit/examples/envsubst"
)

func ExampleDefinition() {
	server := cmp.Server{Plugins: []cmp.Definition{envsubst.Definition()}}
	manifests, err := server.Render(context.Background(), cmp.Source{Repo: os.DirFS("sample"), App: cmp.App{Name: "web", Namespace: "shop"}})
	fmt.Println(manifests[0]["metadata"], err)
	// Output: map[name:web namespace:shop] <nil>
}
