package yamldoc

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Value is a place in a document. A missing or null one is absent, and reads as
// the zero value of any type.
type Value struct {
	node *yaml.Node // nil when absent
	path string
	line int
}

func newValue(node *yaml.Node, path string, line int) Value {
	if node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	if isNull(node) {
		node = nil
	}
	return Value{node: node, path: path, line: line}
}

func isNull(node *yaml.Node) bool {
	return node.IsZero() || node.ShortTag() == "!!null"
}

// Absent reports whether the value is missing or null.
func (v Value) Absent() bool { return v.node == nil }

// Errorf returns an error that starts with the value's line and path.
func (v Value) Errorf(format string, args ...any) error {
	return fmt.Errorf("line %d: %s %s", v.line, cmp.Or(v.path, "the document"), fmt.Sprintf(format, args...))
}

// Fields reads an object. The result has every allowed key; any other key is an error.
func (v Value) Fields(allowed ...string) (map[string]Value, error) {
	var nodes map[string]yaml.Node
	if !v.Absent() {
		if v.node.Kind != yaml.MappingNode {
			return nil, v.Errorf("must be an object with the keys %s", strings.Join(allowed, ", "))
		}
		if err := v.node.Decode(&nodes); err != nil {
			if typeErr, ok := errors.AsType[*yaml.TypeError](err); ok {
				return nil, errors.New(typeErr.Errors[0]) // already starts with its line
			}
			return nil, v.Errorf("cannot be read: %v", err)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(nodes)) {
		if !slices.Contains(allowed, key) {
			unknown := Value{path: v.path, line: v.keyLine(key)}
			return nil, unknown.Errorf("has the unknown key %q; the keys are %s", key, strings.Join(allowed, ", "))
		}
	}
	fields := map[string]Value{}
	for _, key := range allowed {
		fields[key] = newValue(new(nodes[key]), strings.TrimPrefix(v.path+"."+key, "."), v.keyLine(key))
	}
	return fields, nil
}

// keyLine falls back to the object's own line for a missing or merged key.
func (v Value) keyLine(key string) int {
	if !v.Absent() {
		for pair := range slices.Chunk(v.node.Content, 2) {
			if pair[0].Value == key {
				return pair[0].Line
			}
		}
	}
	return v.line
}

// Items reads a list.
func (v Value) Items() ([]Value, error) {
	if v.Absent() {
		return nil, nil
	}
	if v.node.Kind != yaml.SequenceNode {
		return nil, v.Errorf("must be a list")
	}
	var items []Value
	for i, node := range v.node.Content {
		items = append(items, newValue(node, fmt.Sprintf("%s[%d]", v.path, i), node.Line))
	}
	return items, nil
}

// Text reads a scalar as it was written, so that 1.10 and 007 keep their digits.
func (v Value) Text() (string, error) {
	if v.Absent() {
		return "", nil
	}
	if v.node.Kind == yaml.MappingNode && v.node.Style == yaml.FlowStyle {
		return "", v.Errorf("must be a string; text that starts with { needs quotes")
	}
	if v.node.Kind != yaml.ScalarNode {
		return "", v.Errorf("must be a string")
	}
	return v.node.Value, nil
}

// Bool reads a boolean.
func (v Value) Bool() (bool, error) {
	var value bool
	if !v.Absent() && v.node.Decode(&value) != nil {
		return false, v.Errorf("must be true or false, without quotes")
	}
	return value, nil
}
