// Command all serves the four example plugins, then any plugin.yaml in its config
// directory, from one sidecar.
package main

import (
	"github.com/cmpkit/cmpkit/cmp"
	"github.com/cmpkit/cmpkit/cmp/script"
	"github.com/cmpkit/cmpkit/cmp/telemetry"
	"github.com/cmpkit/cmpkit/examples/cue"
	"github.com/cmpkit/cmpkit/examples/envsubst"
	"github.com/cmpkit/cmpkit/examples/tanka"
	yqoverlay "github.com/cmpkit/cmpkit/examples/yq-overlay"
)

func main() {
	cmp.Main(
		envsubst.Definition(), yqoverlay.Definition(), tanka.Definition(), cue.Definition(),
		script.Extension(), telemetry.Extension(),
	)
}
