// Package source reads the files that people write, however their editor saved them.
package source

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"unicode/utf8"
)

// Text returns data without a byte order mark and with Unix line endings.
// Anything but UTF-8 is an error that names the file.
func Text(name string, data []byte) ([]byte, error) {
	if bytes.HasPrefix(data, []byte("\xff\xfe")) || bytes.HasPrefix(data, []byte("\xfe\xff")) {
		return nil, fmt.Errorf("%s: the file is UTF-16; save it as UTF-8", name)
	}
	if !utf8.Valid(data) {
		number := 0
		for line := range bytes.Lines(data) {
			if number++; !utf8.Valid(line) {
				break
			}
		}
		return nil, fmt.Errorf("%s:%d: the text is not UTF-8; save the file as UTF-8", name, number)
	}
	data = bytes.TrimPrefix(data, []byte("\ufeff"))
	for _, ending := range [][]byte{[]byte("\r\n"), []byte("\r")} {
		if bytes.Contains(data, ending) {
			return bytes.ReplaceAll(data, ending, []byte("\n")), nil
		}
	}
	return data, nil
}

// JSON decodes a file into target. Errors name the file and the line.
func JSON(name string, data []byte, target any) error {
	data, err := Text(name, data)
	if err != nil {
		return err
	}
	line := func(offset int64) int { return 1 + bytes.Count(data[:min(int(offset), len(data))], []byte("\n")) }
	err = json.Unmarshal(data, target)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return fmt.Errorf("%s:%d: invalid JSON: %w", name, line(syntax.Offset), err)
	}
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return fmt.Errorf("%s:%d: %w", name, line(mismatch.Offset), explain(err))
	}
	return err
}

// Convert fills target from a decoded JSON value.
func Convert(value, target any) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return explain(json.Unmarshal(data, target))
}

// explain words a type mismatch in JSON's terms instead of Go's.
func explain(err error) error {
	mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err)
	if !ok {
		return err
	}
	want := "a number"
	switch mismatch.Type.Kind() {
	case reflect.String:
		want = "a string"
	case reflect.Int:
		want = "a whole number"
	case reflect.Bool:
		want = "true or false"
	case reflect.Slice:
		want = "an array"
	case reflect.Map, reflect.Struct:
		want = "an object"
	}
	err = fmt.Errorf("want %s, got %s", want, mismatch.Value)
	if mismatch.Field == "" {
		return err
	}
	return fmt.Errorf("%s: %w", mismatch.Field, err)
}
