// Command argocd-clusterprofile-controller keeps one Argo CD cluster Secret for
// each ClusterProfile. Run it with --help for its flags.
package main

import (
	"os"

	"github.com/cmpkit/cmpkit/clusterprofile/internal/command"
)

func main() {
	os.Exit(command.Main(os.Args[1:]))
}
