package worker

import (
	"bytes"
	"regexp"
	"strings"
	"sync"

	"github.com/cmpkit/cmpkit/internal/units"
)

const outputKept = 16 * units.KiB

// crashLine is how the Go runtime starts to say why it is dying.
var crashLine = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?m)^(panic: |fatal error: |SIG[A-Z]+: ).*`)
})

// output keeps the end of what a worker prints; or, once it is crashing, the start
// of the runtime's report, whose stacks can be of any length.
type output struct {
	mu       sync.Mutex
	kept     []byte
	crashing bool
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.crashing {
		return len(p), nil
	}
	if o.kept = append(o.kept, p...); len(o.kept) <= 2*outputKept {
		return len(p), nil
	}
	start := len(o.kept) - outputKept
	// Whole lines, so that no secret is cut in two and missed.
	start += bytes.IndexByte(o.kept[start:], '\n') + 1
	if crash := crashLine().FindIndex(o.kept); crash != nil {
		start, o.crashing = crash[0], len(o.kept)-crash[0] > outputKept
	}
	o.kept = append(o.kept[:0], o.kept[start:]...)
	return len(p), nil
}

func (o *output) take() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	text := strings.TrimSpace(string(o.kept))
	o.kept, o.crashing = nil, false
	return text
}

// causeIn picks the runtime's reason for a death, or else the last words.
func causeIn(output string) string {
	if line := crashLine().FindString(output); line != "" {
		return line
	}
	return output[strings.LastIndexByte(output, '\n')+1:]
}
