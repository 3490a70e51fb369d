package execx

import (
	"strings"

	"github.com/cmpkit/cmpkit/internal/redact"
	"github.com/cmpkit/cmpkit/internal/units"
)

// Some tools give the cause first and a page of usage after it; others give it last.
const (
	stderrStart = 2 * units.KiB
	stderrEnd   = 4 * units.KiB
)

// An excerpt keeps the start and the end of a stream, and enough beyond each cut
// to recognise a secret that straddles it.
type excerpt struct {
	secrets redact.Set
	kept    []byte
}

func newExcerpt(secrets []string) *excerpt {
	e := new(excerpt)
	e.secrets.Add(secrets...)
	return e
}

func (e *excerpt) Write(p []byte) (int, error) {
	const start, end = stderrStart + redact.Margin, stderrEnd + redact.Margin
	if e.kept = append(e.kept, p...); len(e.kept) > start+2*end {
		e.kept = append(e.kept[:start], e.kept[len(e.kept)-end:]...)
	}
	return len(p), nil
}

func (e *excerpt) String() string {
	text := string(e.kept)
	part := func(from, to int) string {
		return strings.TrimSpace(strings.ToValidUTF8(e.secrets.Part(text, from, to), "\uFFFD"))
	}
	if len(text) <= stderrStart+stderrEnd {
		return part(0, len(text))
	}
	return part(0, stderrStart) + "\n[…]\n" + part(len(text)-stderrEnd, len(text))
}
