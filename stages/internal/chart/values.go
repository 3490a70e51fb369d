package chart

import (
	"bytes"
	"fmt"

	"helm.sh/helm/v4/pkg/chart/v2/loader"
)

// MergeValues lays the text of a value file over values, which may be nil, as
// Helm's --values does. Errors call the file by name.
func MergeValues(values map[string]any, name string, text []byte) (map[string]any, error) {
	more, err := loader.LoadValues(bytes.NewReader(text))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return loader.MergeMaps(values, more), nil
}
