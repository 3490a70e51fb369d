// Command envsubst-plugin serves the envsubst plugin.
package main

import (
	"github.com/cmpkit/cmpkit/cmp"
	"github.com/cmpkit/cmpkit/cmp/telemetry"
	"github.com/cmpkit/cmpkit/examples/envsubst"
)

func main() { cmp.Main(envsubst.Definition(), telemetry.Extension()) }
