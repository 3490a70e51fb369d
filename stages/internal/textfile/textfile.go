// Package textfile reads text as people save it.
package textfile

import (
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Decode returns a file as UTF-8, without any byte order mark.
func Decode(file []byte) []byte {
	// Neither decoder fails when it has all of its input.
	text, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), file)
	return text
}
