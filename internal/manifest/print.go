package manifest

import (
	"bytes"
	"fmt"

	"sigs.k8s.io/yaml"
)

// YAML writes manifests that Encode gave as one YAML stream.
func YAML(manifests []string) ([]byte, error) {
	docs := make([][]byte, len(manifests))
	for i, text := range manifests {
		var err error
		if docs[i], err = yaml.JSONToYAML([]byte(text)); err != nil {
			return nil, fmt.Errorf("object %d: %w", i+1, err)
		}
	}
	return bytes.Join(docs, []byte("---\n")), nil
}
