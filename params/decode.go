package params

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
)

// Decode fills the tagged fields of the struct T. A field takes the parameter's
// value, else its env tag's variable, else its default. Parameters that T does
// not name are ignored. All bad values are reported at once, each as an [*Error].
func Decode[T any](values Values, variables map[string]string) (T, error) {
	var decoded, none T
	fields, err := fieldsOf(reflect.TypeFor[T]())
	if err != nil {
		return none, err
	}
	var errs []error
	for _, f := range fields {
		errs = append(errs, f.decode(reflect.ValueOf(&decoded).Elem().FieldByIndex(f.index), values, variables))
	}
	if err := errors.Join(errs...); err != nil {
		return none, err
	}
	return decoded, nil
}

func (f *field) decode(into reflect.Value, values Values, variables map[string]string) error {
	value, _ := values.Get(f.Name)
	if !value.isSet() || value.isEmpty() && !f.keepsEmpty {
		var err error
		if value, err = f.fallback(variables); err != nil {
			return err
		}
	}
	switch {
	case f.Required && value.isEmpty():
		return f.missing()
	case !value.isSet():
		return nil
	default:
		return f.set(into, value)
	}
}

func (f *field) set(into reflect.Value, value Value) error {
	if err := f.checkShape(value); err != nil {
		return err
	}
	switch f.CollectionType {
	case collectionArray:
		into.Set(reflect.MakeSlice(into.Type(), len(value.Array), len(value.Array)))
		for i, text := range value.Array {
			if err := f.setItem(into.Index(i), text, fmt.Sprintf(" at index %d", i)); err != nil {
				return err
			}
		}
	case collectionMap:
		into.Set(reflect.MakeMap(into.Type()))
		for _, key := range slices.Sorted(maps.Keys(value.Map)) {
			item := reflect.New(into.Type().Elem()).Elem()
			if err := f.setItem(item, value.Map[key], fmt.Sprintf(" for key %q", key)); err != nil {
				return err
			}
			into.SetMapIndex(reflect.ValueOf(key).Convert(into.Type().Key()), item)
		}
	default:
		if value.String == nil {
			return nil
		}
		if into.Kind() == reflect.Pointer {
			into.Set(reflect.New(into.Type().Elem()))
			into = into.Elem()
		}
		return f.setItem(into, *value.String, "")
	}
	return nil
}

// checkShape refuses a value under the wrong key, which would otherwise be lost.
func (f *field) checkShape(value Value) error {
	expected := map[string]string{"": "a string", collectionArray: "an array", collectionMap: "a map"}[f.CollectionType]
	var got string
	switch {
	case f.CollectionType != "" && value.String != nil && *value.String != "":
		got = fmt.Sprintf("the string %.200q", *value.String)
	case f.CollectionType != collectionArray && len(value.Array) > 0:
		got = fmt.Sprintf("the array %.200q", value.Array)
	case f.CollectionType != collectionMap && len(value.Map) > 0:
		got = fmt.Sprintf("the map %.200q", value.Map)
	default:
		return nil
	}
	return f.invalid(expected, got)
}

func (f *field) setItem(into reflect.Value, text, where string) error {
	got := fmt.Sprintf("%.200q", text)
	if f.enum != nil && !slices.Contains(f.enum, text) {
		return f.invalid("one of "+strings.Join(f.enum, ", ")+where, got)
	}
	detail, ok := f.item.parse(into, text)
	if ok {
		return nil
	}
	if detail != "" {
		got += ": " + detail
	}
	return f.invalid(f.item.expected+where, got)
}

func (f *field) invalid(expected, got string) error {
	if f.secret {
		got = ""
	}
	return &Error{Name: f.Name, Variable: f.Variable, Expected: expected, Got: got}
}
