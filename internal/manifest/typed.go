package manifest

import (
	"bytes"
	"cmp"
	"encoding"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"reflect"
	"strconv"
	"strings"
	"unicode/utf8"
)

var (
	errNotUTF8    = errors.New("the text is not UTF-8; encode binary data as base64")
	textMarshaler = reflect.TypeFor[encoding.TextMarshaler]()
)

// Copy returns a Go value as JSON would decode it, sharing nothing with it. It
// refuses what Encode would, where JSON alone replaces bytes that are not UTF-8.
func Copy(value any) (any, error) {
	e := encoder{left: math.MaxInt32}
	if err := e.value(value, 0); err != nil {
		return nil, err
	}
	return decodeOne(e.text)
}

// Text returns the string that a value of any Go type marshals to, or else "".
func Text(value any) string { return as[string](value) }

// Member returns a member of the object that a value marshals to, or else nil.
func Member(value any, key string) any { return as[Object](value)[key] }

func as[T string | Object](value any) T {
	if _, plain := value.(T); !plain && value != nil {
		value, _ = simplify(value)
	}
	typed, _ := value.(T)
	return typed
}

// simplify takes a value of a type that JSON does not give one step towards
// those that it does.
func simplify(value any) (any, error) {
	switch v := reflect.ValueOf(value); {
	case marshalsItself(v.Type()):
	case v.Kind() == reflect.String:
		return v.String(), nil
	case v.Kind() == reflect.Map && v.Type().Key().Kind() == reflect.String && !v.IsNil():
		object := make(Object, v.Len())
		for key, member := range v.Seq2() {
			object[key.String()] = member.Interface()
		}
		return object, nil
	case v.Kind() == reflect.Slice && v.Type().Elem().Kind() != reflect.Uint8 && !v.IsNil():
		items := make([]any, v.Len())
		for i := range items {
			items[i] = v.Index(i).Interface()
		}
		return items, nil
	}
	return throughJSON(value)
}

func marshalsItself(t reflect.Type) bool {
	pointer := reflect.PointerTo(t)
	return t == reflect.TypeFor[json.Number]() || pointer.Implements(reflect.TypeFor[json.Marshaler]()) || pointer.Implements(textMarshaler)
}

func throughJSON(value any) (any, error) {
	// JSON calls a method with a pointer receiver only on what has an address.
	pointer := reflect.New(reflect.TypeOf(value))
	pointer.Elem().Set(reflect.ValueOf(value))
	text, err := json.Marshal(pointer.Interface())
	switch {
	case err != nil:
		return nil, err
	case !utf8.Valid(text):
		return nil, errNotUTF8
	case bytes.Contains(text, []byte(`\ufffd`)) || bytes.ContainsRune(text, utf8.RuneError):
		// The replacement character is either the author's own, or JSON's.
		if err := (textCheck{}).value(pointer, 0); err != nil {
			return nil, err
		}
	}
	return decodeOne(text)
}

// A textCheck looks through a Go value for text that is not UTF-8. It holds what
// it has seen, since a field that JSON leaves out may close a cycle.
type textCheck map[reference]bool

type reference struct {
	to      reflect.Type
	address uintptr
}

func (seen textCheck) value(v reflect.Value, depth int) error {
	if v.Kind() != reflect.Pointer && v.CanAddr() && v.Addr().CanInterface() && v.Addr().Type().Implements(textMarshaler) {
		v = v.Addr()
	}
	if kind := v.Kind(); kind == reflect.Pointer || kind == reflect.Map {
		at := reference{v.Type(), v.Pointer()}
		if v.IsNil() || seen[at] {
			return nil
		}
		seen[at] = true
	}
	if depth > maxDepth || !v.IsValid() {
		return nil
	}
	if v.CanInterface() && v.Kind() != reflect.Interface {
		if marshaler, ok := reflect.TypeAssert[encoding.TextMarshaler](v); ok {
			text, _ := marshaler.MarshalText()
			v = reflect.ValueOf(string(text))
		}
	}
	switch v.Kind() {
	case reflect.String:
		if !utf8.ValidString(v.String()) {
			return errNotUTF8
		}
	case reflect.Pointer, reflect.Interface:
		return seen.value(v.Elem(), depth)
	case reflect.Slice, reflect.Array:
		for i := range v.Len() {
			if err := seen.value(v.Index(i), depth+1); err != nil {
				return within(strconv.Itoa(i), depth, err)
			}
		}
	case reflect.Map:
		for key, member := range v.Seq2() {
			if err := cmp.Or(seen.value(key, depth+1), seen.value(member, depth+1)); err != nil {
				return within(strings.ToValidUTF8(fmt.Sprint(key), "?"), depth, err)
			}
		}
	case reflect.Struct:
		for field, member := range v.Fields() {
			name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			if leftOut := name == "-" || !field.IsExported() && !field.Anonymous; leftOut && !marshalsItself(v.Type()) {
				continue
			}
			if err := seen.value(member, depth+1); err != nil {
				return within(cmp.Or(name, field.Name), depth, err)
			}
		}
	}
	return nil
}
