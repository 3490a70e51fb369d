package manifest

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/cmpkit/cmpkit/internal/yamlslip"
)

var (
	errNoKind = errors.New("the object has no kind")
	errSyntax = errors.New("not valid YAML")
)

// explain adds what in a document's text caused a problem: a slip, or text that
// is no part of a manifest, such as a tool's chatter.
func (doc document) explain(p *problem) error {
	errorLine := 0
	if errors.Is(p.err, errSyntax) {
		errorLine = p.line - doc.linesBefore
	}
	if slip, found := yamlslip.Find(doc.source, errorLine); found {
		slip.Line += doc.linesBefore
		return fmt.Errorf("%w; %s", p.err, slip)
	}
	if p.err == errNoKind { //nolint:errorlint // Wrapped, it is about an item and not the document.
		_, first := firstContent(doc.source)
		return fmt.Errorf("%w; it starts with %s", p.err, excerpt(string(first)))
	}
	if number, text := strayLine(doc.source, errorLine); errorLine > 0 && number > 0 {
		return fmt.Errorf("%w; line %d is %s", p.err, number+doc.linesBefore, excerpt(string(text)))
	}
	return p.err
}

// strayLine returns the first unindented line that is not a key and a value.
// An indented line, or one long word, may be a Secret's data, and is not shown.
func strayLine(source []byte, errorLine int) (number int, text []byte) {
	const longWord = 20
	for line := range bytes.Lines(source) {
		number++
		text = bytes.TrimSpace(line)
		if len(text) == 0 || line[0] != text[0] || bytes.ContainsAny(text[:1], "#-{}%") {
			continue
		}
		word, rest, spaced := bytes.Cut(text, []byte(" "))
		isPair := bytes.HasSuffix(word, []byte(":")) && (number != errorLine || !bytes.Contains(rest, []byte(": ")))
		if !isPair && (spaced || len(text) < longWord) {
			return number, text
		}
	}
	return 0, nil
}

// excerpt quotes the start of a text. It cuts between words where it can, and
// marks the cut, so that a secret in it can still be recognised and masked.
func excerpt(text string) string {
	const limit = 200
	if len(text) > limit {
		text = strings.ToValidUTF8(text[:limit], "")
		if space := strings.LastIndexFunc(text, unicode.IsSpace); space > 0 {
			text = text[:space]
		}
		text += "…"
	}
	return fmt.Sprintf("%q", text)
}

// misplacedField finds what no-break spaces do to a document that still parses:
// they become the start of a key, in a map that is not the one that was meant.
func misplacedField(piece []byte, value any) *problem {
	if !bytes.Contains(piece, []byte(yamlslip.NoBreakSpace)) || !hasNoBreakKey(value) {
		return nil
	}
	if slip, found := yamlslip.Find(piece, 0); found {
		return &problem{slip.Line, fmt.Errorf("a field %w", ErrDropped)}
	}
	return nil
}

func hasNoBreakKey(value any) bool {
	object, _ := value.(Object)
	for key, member := range object {
		if strings.HasPrefix(strings.TrimPrefix(key, "-"), yamlslip.NoBreakSpace) || hasNoBreakKey(member) {
			return true
		}
	}
	items, _ := value.([]any)
	return slices.ContainsFunc(items, hasNoBreakKey)
}
