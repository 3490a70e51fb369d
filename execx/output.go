package execx

import (
	"strings"

	"github.com/cmpkit/cmpkit/internal/redact"
	"github.com/cmpkit/cmpkit/internal/units"
)

const stderrShown = 4 * units.KiB

// A tail keeps the end of a stream, and enough before it to recognise a secret
// that straddles the cut.
type tail struct {
	secrets []string
	overlap int
	kept    []byte
	cut     bool
}

func newTail(secrets []string) *tail {
	t := &tail{secrets: secrets}
	for _, secret := range secrets {
		t.overlap = max(t.overlap, len(secret))
	}
	return t
}

func (t *tail) Write(p []byte) (int, error) {
	t.kept = append(t.kept, p...)
	if keep := 2*stderrShown + t.overlap; len(t.kept) > 2*keep {
		t.kept, t.cut = append(t.kept[:0], t.kept[len(t.kept)-keep:]...), true
	}
	return len(p), nil
}

func (t *tail) String() string {
	text := redact.Text(string(t.kept), t.secrets)
	start := max(0, len(text)-stderrShown)
	if t.cut {
		start = max(start, min(t.overlap, len(text)))
	}
	text = strings.TrimSpace(strings.ToValidUTF8(text[start:], "\uFFFD"))
	if start > 0 || t.cut {
		return "[…] " + text
	}
	return text
}
