// Command yq-overlay-plugin serves the yq-overlay plugin as an Argo CD sidecar.
package main

import (
	"github.com/cmpkit/cmpkit/cmp"
	yqoverlay "github.com/cmpkit/cmpkit/examples/yq-overlay"
)

func main() { cmp.Main(yqoverlay.Definition()) }
