package kustomize

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"sigs.k8s.io/kustomize/kyaml/yaml"
)

// Kustomize takes only text. A YAML library's encoder would double the cost of a large
// chart, and JSON will not do: a patch keeps the quotes of the value that it replaces,
// which would make a port's number a string.

// marshal returns the YAML of a Go value.
func marshal[T any](value T) ([]byte, error) {
	document, err := plain(value)
	return appendDocument(nil, document), err
}

// plain returns a Go value in JSON's types.
func plain[T any](value T) (converted any, _ error) {
	text, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	err = decoder.Decode(&converted)
	return converted, err
}

// appendDocument adds a value of JSON's types to a YAML stream.
func appendDocument(stream []byte, value any) []byte {
	return appendValue(append(stream, "---"...), value, 0)
}

func appendValue(text []byte, value any, depth int) []byte {
	switch typed := value.(type) {
	case map[string]any:
		if len(typed) == 0 {
			return append(text, " {}\n"...)
		}
		text = append(text, '\n')
		for _, key := range slices.Sorted(maps.Keys(typed)) {
			text = appendValue(append(appendString(indent(text, depth), key), ':'), typed[key], depth+1)
		}
		return text
	case []any:
		if len(typed) == 0 {
			return append(text, " []\n"...)
		}
		text = append(text, '\n')
		for _, item := range typed {
			text = appendValue(append(indent(text, depth), '-'), item, depth+1)
		}
		return text
	case string:
		return append(appendString(append(text, ' '), typed), '\n')
	case nil:
		return append(text, " null\n"...)
	default:
		return fmt.Appendf(text, " %v\n", typed)
	}
}

func indent(text []byte, depth int) []byte {
	for range depth {
		text = append(text, ' ')
	}
	return text
}

func appendString(text []byte, value string) []byte {
	if needsNoQuotes(value) {
		return append(text, value...)
	}
	// Go's escapes are all YAML's too.
	return strconv.AppendQuote(text, value)
}

// needsNoQuotes reports whether YAML 1.1 and 1.2 both read the bare value as that text.
func needsNoQuotes(value string) bool {
	for i := range len(value) {
		c := value[i]
		alphanumeric := 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9'
		if !alphanumeric && c != '/' && (i == 0 || strings.IndexByte("-_.%:@=+ ", c) < 0) {
			return false
		}
	}
	if value == "" || strings.Contains(value, ": ") || strings.HasSuffix(value, ":") || strings.HasSuffix(value, " ") {
		return false
	}
	if len(value) <= 3 && slices.Contains([]string{"y", "n", "yes", "no", "on", "off"}, strings.ToLower(value)) {
		return false
	}
	return (&yaml.Node{Kind: yaml.ScalarNode, Value: value}).ShortTag() == yaml.NodeTagString
}
