package proc

import (
	"os"
	"runtime/debug"
)

// TuneCollector makes the garbage collector follow the container's memory limit,
// unless the operator has set GOMEMLIMIT.
func TuneCollector() {
	if limit := MemoryLimit(); limit > 0 && os.Getenv("GOMEMLIMIT") == "" {
		// Archives and workers are outside the heap.
		debug.SetMemoryLimit(limit / 2)
	}
}
