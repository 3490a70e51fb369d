// Command cmp-server replaces argocd-cmp-server: it serves the plugin.yaml files
// in its config directory to Argo CD's repo server.
//
//	cmp-server                     serve
//	cmp-server validate [PATH...]  report mistakes in plugin.yaml files
//	cmp-server render DIR          print an app's manifests
//	cmp-server install DIR         copy this binary into a directory
package main

import (
	"github.com/cmpkit/cmpkit/cmp"
	"github.com/cmpkit/cmpkit/cmp/script"
	"github.com/cmpkit/cmpkit/cmp/telemetry"
)

func main() {
	cmp.Main(script.RequiredExtension(), telemetry.Extension(), cmp.Extension{Subcommands: []cmp.Subcommand{installCommand}})
}
