// Command sidecar is the smallest binary with telemetry.
package main

import (
	"context"

	"github.com/cmpkit/cmpkit/cmp"
	"github.com/cmpkit/cmpkit/cmp/telemetry"
)

func main() {
	generate := func(_ context.Context, req *cmp.Request) (cmp.Manifests, error) {
		return cmp.Objects(cmp.Object{"apiVersion": "v1", "kind": "ConfigMap", "metadata": cmp.Object{"name": req.App.Name}})
	}
	cmp.Main(cmp.Definition{Name: "demo", Plugin: cmp.GenerateFunc(generate)}, telemetry.Extension())
}
