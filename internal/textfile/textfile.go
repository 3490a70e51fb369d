// Package textfile turns the files that people write into text.
package textfile

import (
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Decode returns UTF-8 for UTF-8 or for UTF-16 with a byte order mark, and drops
// the mark. Other bytes are unchanged, for the parser to refuse with a line.
func Decode(data []byte) []byte {
	// Neither decoder fails when it has all of its input.
	text, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	return text
}
