package params

import (
	"encoding"
	"fmt"
	"math"
	"reflect"
	"strconv"
	"strings"
	"time"
)

// A scalar reads one kind of Go value from text.
type scalar struct {
	itemType string
	expected string
	// parse sets an addressable value. A detail is the type's own explanation.
	parse func(into reflect.Value, text string) (detail string, ok bool)
}

func scalarFor(t reflect.Type) (scalar, bool) {
	zero := reflect.Zero(t)
	switch {
	case reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.TextUnmarshaler]()):
		return scalar{"", "a valid " + t.Name(), parseText}, true
	case t == reflect.TypeFor[time.Duration]():
		return scalar{"", "a duration such as 30s or 1h30m", parseDuration}, true
	case t.Kind() == reflect.String:
		return scalar{"", "text", parseString}, true
	case t.Kind() == reflect.Bool:
		return scalar{"boolean", "true or false", parseBool}, true
	case zero.CanInt():
		expected := "a whole number"
		if t.Bits() < 64 {
			expected += fmt.Sprintf(" from %d to %d", int64(-1)<<(t.Bits()-1), int64(1)<<(t.Bits()-1)-1)
		}
		return scalar{"number", expected, parseInt}, true
	case zero.CanUint():
		return scalar{"number", fmt.Sprintf("a whole number from 0 to %d", uint64(math.MaxUint64)>>(64-t.Bits())), parseUint}, true
	case zero.CanFloat():
		return scalar{"number", "a number", parseFloat}, true
	default:
		return scalar{}, false
	}
}

func parseText(into reflect.Value, text string) (string, bool) {
	if err := into.Addr().Interface().(encoding.TextUnmarshaler).UnmarshalText([]byte(text)); err != nil {
		return err.Error(), false
	}
	return "", true
}

func parseString(into reflect.Value, text string) (string, bool) {
	into.SetString(text)
	return "", true
}

func parseDuration(into reflect.Value, text string) (string, bool) {
	duration, err := time.ParseDuration(strings.TrimSpace(text))
	into.SetInt(int64(duration))
	return "", err == nil
}

func parseBool(into reflect.Value, text string) (string, bool) {
	truth, err := strconv.ParseBool(strings.TrimSpace(text))
	into.SetBool(truth)
	return "", err == nil
}

func parseInt(into reflect.Value, text string) (string, bool) {
	number, err := strconv.ParseInt(strings.TrimSpace(text), 10, into.Type().Bits())
	into.SetInt(number)
	return "", err == nil
}

func parseUint(into reflect.Value, text string) (string, bool) {
	number, err := strconv.ParseUint(strings.TrimSpace(text), 10, into.Type().Bits())
	into.SetUint(number)
	return "", err == nil
}

func parseFloat(into reflect.Value, text string) (string, bool) {
	number, err := strconv.ParseFloat(strings.TrimSpace(text), into.Type().Bits())
	into.SetFloat(number)
	return "", err == nil && !math.IsNaN(number) && !math.IsInf(number, 0)
}
