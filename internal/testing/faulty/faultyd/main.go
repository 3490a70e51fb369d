// Command faultyd serves the plugins of package faulty.
package main

import (
	"github.com/cmpkit/cmpkit/cmp"
	"github.com/cmpkit/cmpkit/internal/testing/faulty"
)

func main() {
	plugins := faulty.Definitions()
	cmp.Main(plugins[0], plugins[1])
}
