package cmptest_test

import (
	"context"
	"fmt"
	"testing/fstest"

	"github.com/cmpkit/cmpkit/cmp"
	"github.com/cmpkit/cmpkit/cmp/cmptest"
)

// In a test, cmptest.New(t, definition).Render(app) does this, and reports a failure.
func ExampleFS() {
	app := cmptest.FS(fstest.MapFS{"apps/web/app.yaml": {Data: []byte("kind: ConfigMap")}})
	app.App.Path = "apps/web"

	server := cmp.Server{Plugins: []cmp.Definition{{Name: "pass-through", Plugin: passThrough{}}}}
	fmt.Println(server.Render(context.Background(), app))
	// Output: [map[kind:ConfigMap]] <nil>
}
