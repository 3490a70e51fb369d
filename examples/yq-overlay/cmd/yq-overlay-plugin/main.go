// Command yq-overlay-plugin serves the yq-overlay plugin as an Argo CD sidecar.
package main

import (
	"github.com/cmpkit/cmpkit/cmp"
	"github.com/cmpkit/cmpkit/cmp/telemetry"
	yqoverlay "github.com/cmpkit/cmpkit/examples/yq-overlay"
)

func main() { cmp.Main(yqoverlay.Definition(), telemetry.Extension()) }
