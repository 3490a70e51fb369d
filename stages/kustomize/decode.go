package kustomize

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"sigs.k8s.io/kustomize/api/resource"
	"sigs.k8s.io/kustomize/kyaml/yaml"

	"github.com/cmpkit/cmpkit/cmp"
)

// decode returns the objects that Argo CD would read in Kustomize's output.
//
// Printing a resource writes and parses it twice over, which costs more than the
// build. So it is printed only if it has a value that printing might change.
func decode(built []*resource.Resource) (objects cmp.Manifests, _ error) {
	for _, r := range built {
		if value, ok := decodeNode(r.YNode()); ok && r.YNode().Kind == yaml.MappingNode {
			objects = append(objects, value.(cmp.Object))
			continue
		}
		printed, err := decodePrinted(r)
		if err != nil {
			return nil, err
		}
		objects = append(objects, printed...)
	}
	return objects, nil
}

func decodePrinted(r *resource.Resource) (cmp.Manifests, error) {
	name := r.GetKind() + " " + r.GetName()
	text, err := r.AsYAML()
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	objects, err := cmp.Parse(name, text)
	if errors.Is(err, cmp.ErrDropped) {
		// These are what Argo CD keeps.
		return objects, nil
	}
	return objects, err
}

func decodeNode(node *yaml.Node) (_ any, ok bool) {
	switch node.Kind {
	case yaml.MappingNode:
		object := make(cmp.Object, len(node.Content)/2)
		for i := 0; i+1 < len(node.Content); i += 2 {
			key := node.Content[i]
			if !isString(key) || key.Value == "<<" {
				return nil, false
			}
			if object[key.Value], ok = decodeNode(node.Content[i+1]); !ok {
				return nil, false
			}
		}
		// A repeated key is an error.
		return object, 2*len(object) == len(node.Content)
	case yaml.SequenceNode:
		items := make([]any, len(node.Content))
		for i, item := range node.Content {
			if items[i], ok = decodeNode(item); !ok {
				return nil, false
			}
		}
		return items, true
	case yaml.ScalarNode:
		return decodeScalar(node)
	default:
		return nil, false
	}
}

func decodeScalar(node *yaml.Node) (_ any, ok bool) {
	if isString(node) {
		return node.Value, true
	}
	if node.Style != 0 {
		return nil, false
	}
	switch tag := node.ShortTag(); {
	case tag == yaml.NodeTagBool && (node.Value == "true" || node.Value == "false"):
		return node.Value == "true", true
	case tag == yaml.NodeTagNull && node.Value == "null":
		return nil, true
	case tag == yaml.NodeTagInt:
		number, err := strconv.ParseInt(node.Value, 10, 32)
		return number, err == nil && strconv.FormatInt(number, 10) == node.Value
	default:
		return nil, false
	}
}

// isString reports whether a node is text that comes through printing unchanged. A
// folded block, or a block that starts with a space, may gain or lose a line.
func isString(node *yaml.Node) bool {
	if node.Kind != yaml.ScalarNode || node.ShortTag() != yaml.NodeTagString || node.Tag == "" && node.Value == "" && node.Style == 0 {
		return false
	}
	first, _ := utf8.DecodeRuneInString(node.Value)
	mayChange := node.Style&yaml.FoldedStyle != 0 || unicode.IsSpace(first)
	return (!mayChange || !strings.Contains(node.Value, "\n")) && utf8.ValidString(node.Value) && !hasOddBreak(node.Value)
}

// hasOddBreak looks for the line breaks that YAML has beyond ASCII.
func hasOddBreak(text string) bool {
	return strings.Contains(text, "\u0085") || strings.Contains(text, "\u2028") || strings.Contains(text, "\u2029")
}
