package yamldoc

import (
	"bytes"
	"encoding/json"
	"fmt"

	"go.yaml.in/yaml/v3"
)

// jsonReader builds YAML nodes from valid JSON. The YAML parser rejects some of
// that, such as an escaped slash or a surrogate pair.
type jsonReader struct {
	decoder *json.Decoder
	text    []byte
	offset  int64
	line    int
}

func parseJSON(text []byte) (*yaml.Node, error) {
	reader := jsonReader{decoder: json.NewDecoder(bytes.NewReader(text)), text: text, line: 1}
	reader.decoder.UseNumber()
	return reader.node()
}

func (r *jsonReader) node() (*yaml.Node, error) {
	token, err := r.decoder.Token()
	if err != nil {
		return nil, err
	}
	r.line += bytes.Count(r.text[r.offset:r.decoder.InputOffset()], []byte("\n"))
	r.offset = r.decoder.InputOffset()

	node := &yaml.Node{Kind: yaml.ScalarNode, Line: r.line}
	switch token := token.(type) {
	case json.Delim:
		node.Kind = yaml.MappingNode
		if token == '[' {
			node.Kind = yaml.SequenceNode
		}
		return node, r.readContent(node)
	case string:
		node.Tag, node.Value = "!!str", token
	case nil:
		node.Tag = "!!null"
	default:
		node.Value = fmt.Sprint(token)
	}
	return node, nil
}

// readContent reads up to and including the parent's closing bracket.
func (r *jsonReader) readContent(parent *yaml.Node) error {
	for r.decoder.More() {
		child, err := r.node()
		if err != nil {
			return err
		}
		parent.Content = append(parent.Content, child)
	}
	_, err := r.decoder.Token()
	return err
}
