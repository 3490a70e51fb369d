package config

import (
	"bytes"
	"encoding/binary"
	"strings"
	"unicode/utf16"
)

// A document is one of a YAML stream's, cut out so that a mistake in it does
// not hide the others.
type document struct {
	text        string
	linesBefore int
}

func splitDocuments(text string) []document {
	var documents []document
	var current strings.Builder
	var linesBefore, linesRead int
	var begun bool
	for line := range strings.Lines(text) {
		if begun && startsDocument(line) {
			documents = append(documents, document{current.String(), linesBefore})
			current.Reset()
			linesBefore = linesRead
		}
		// Comments and directives belong to the document that follows them.
		if content := strings.TrimSpace(line); content != "" && content[0] != '#' && line[0] != '%' {
			begun = true
		}
		current.WriteString(line)
		linesRead++
	}
	return append(documents, document{current.String(), linesBefore})
}

func startsDocument(line string) bool {
	rest, found := strings.CutPrefix(line, "---")
	return found && (rest == "" || strings.ContainsAny(rest[:1], " \t\n"))
}

// normalise undoes the encodings and line ends that YAML allows.
func normalise(data []byte) string {
	text := string(data)
	if bytes.HasPrefix(data, []byte{0xff, 0xfe}) {
		text = fromUTF16(data, binary.LittleEndian)
	} else if bytes.HasPrefix(data, []byte{0xfe, 0xff}) {
		text = fromUTF16(data, binary.BigEndian)
	}
	return strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(strings.TrimPrefix(text, "\ufeff"))
}

func fromUTF16(data []byte, order binary.ByteOrder) string {
	units := make([]uint16, len(data)/2)
	for i := range units {
		units[i] = order.Uint16(data[2*i:])
	}
	return string(utf16.Decode(units))
}
