package params

import "slices"

// A Value is one entry of an Application's plugin.parameters. A nil field is
// not set; Argo CD allows several to be set at once.
type Value struct {
	// The order of the fields is that of Argo CD's JSON.

	Array  []string          `json:"array,omitzero"`
	Map    map[string]string `json:"map,omitzero"`
	Name   string            `json:"name"`
	String *string           `json:"string,omitzero"`
}

// String returns a string parameter.
func String(name, text string) Value { return Value{Name: name, String: &text} }

// Array returns an array parameter.
func Array(name string, items ...string) Value {
	return Value{Name: name, Array: append([]string{}, items...)}
}

// Map returns a map parameter.
func Map(name string, entries map[string]string) Value {
	if entries == nil {
		entries = map[string]string{}
	}
	return Value{Name: name, Map: entries}
}

func (v Value) isSet() bool { return v.String != nil || v.Array != nil || v.Map != nil }

func (v Value) isEmpty() bool {
	return (v.String == nil || *v.String == "") && len(v.Array) == 0 && len(v.Map) == 0
}

// Values are an Application's parameters, in its order.
type Values []Value

// Get returns the parameter of that name. Of several, the last one counts, as
// it does among variables.
func (vs Values) Get(name string) (Value, bool) {
	for _, value := range slices.Backward(vs) {
		if value.Name == name {
			return value, true
		}
	}
	return Value{}, false
}
