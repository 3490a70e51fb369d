package proc

import (
	"os"
	"runtime/debug"

	"github.com/cmpkit/cmpkit/internal/units"
)

// ballast is never touched, so it is not resident. It spaces out the collections
// of a small heap, where one for each render costs a fifth of the time. A higher
// GOGC would do that too, but would multiply a large heap.
var ballast []byte

// TuneCollector suits the garbage collector to a sidecar and to its container's
// memory limit, but for what the operator has set in GOGC or GOMEMLIMIT.
func TuneCollector() {
	if ballast == nil && os.Getenv("GOGC") == "" {
		ballast = make([]byte, 6*units.MiB)
	}
	if limit := MemoryLimit(); limit > 0 && os.Getenv("GOMEMLIMIT") == "" {
		// Archives and workers are outside the heap.
		debug.SetMemoryLimit(limit / 2)
	}
}
