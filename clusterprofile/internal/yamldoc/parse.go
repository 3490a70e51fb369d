// Package yamldoc reads one YAML or JSON document so that every error, of
// syntax or of meaning, names its line and its field.
//
// The parsing is go.yaml.in/yaml's. Decoding into a struct would be shorter, but
// changes a command silently: that library drops a null argument, and
// sigs.k8s.io/yaml and goccy/go-yaml turn 1.10 into 1.1. All three ignore a
// second document.
package yamldoc

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Parse returns the document's root, which is absent if the text is empty. The
// text is UTF-8, or UTF-16 with a byte order mark.
func Parse(data []byte) (Value, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return Value{}, fmt.Errorf("decoding the text: %w", err)
	}
	if json.Valid(text) {
		root, err := parseJSON(text)
		if err != nil {
			return Value{}, err
		}
		return newValue(root, "", root.Line), nil
	}
	roots, err := parseDocuments(text)
	switch {
	case err != nil:
		return Value{}, locateSyntaxError(text, err)
	case len(roots) == 0:
		return Value{line: 1}, nil
	case len(roots) > 1:
		return Value{}, fmt.Errorf("line %d: a second document starts here; only one is allowed", roots[1].Line)
	}
	return newValue(roots[0], "", roots[0].Line), nil
}

// parseDocuments skips empty documents, such as a trailing "---" makes.
func parseDocuments(text []byte) ([]*yaml.Node, error) {
	var roots []*yaml.Node
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	for {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF):
			return roots, nil
		case err != nil:
			return nil, err
		case !isNull(document.Content[0]):
			roots = append(roots, document.Content[0])
		}
	}
}
