package chart

import (
	"bytes"
	"errors"
	"fmt"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	helmchart "helm.sh/helm/v4/pkg/chart/v2"
)

// validate checks values against the schemas of a chart and its subcharts, as Helm does.
func validate(chart *helmchart.Chart, values map[string]any) error {
	var problems []error
	if chart.Schema != nil {
		if err := validateOne(chart.Schema, values); err != nil {
			problems = append(problems, fmt.Errorf("values.schema.json of %s: %w", chart.Name(), err))
		}
	}
	for _, subchart := range chart.Dependencies() {
		switch own := values[subchart.Name()].(type) {
		case nil:
		case map[string]any:
			problems = append(problems, validate(subchart, own))
		default:
			problems = append(problems, fmt.Errorf("the values of %s must be a map", subchart.Name()))
		}
	}
	return errors.Join(problems...)
}

func validateOne(text []byte, values map[string]any) error {
	const name = "file:///values.schema.json"
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(text))
	if err != nil {
		return err
	}
	compiler := jsonschema.NewCompiler()
	compiler.UseLoader(noReferences{})
	if err := compiler.AddResource(name, document); err != nil {
		return err
	}
	schema, err := compiler.Compile(name)
	if err != nil {
		return err
	}
	if err := schema.Validate(values); err != nil {
		return fmt.Errorf("the values do not meet it:\n%s", strings.TrimPrefix(err.Error(), "jsonschema validation failed with '"+name+"#'\n"))
	}
	return nil
}

// noReferences loads nothing. The standard drafts are built into the compiler.
type noReferences struct{}

func (noReferences) Load(url string) (any, error) {
	if strings.HasPrefix(url, "urn:") {
		// Helm lets any value pass a URN.
		return true, nil
	}
	return nil, errors.New("a schema may refer only to itself; copy that one into it, or set skip-schema-validation")
}
