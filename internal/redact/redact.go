// Package redact keeps secrets out of errors and logs.
package redact

import (
	"slices"
	"strings"
	"sync"
)

const mask = "***"

// A Set holds values to mask. The zero value is empty; it is safe for
// concurrent use.
type Set struct {
	mu     sync.Mutex
	values []string
	// index has the spellings of the first indexed values. It is replaced, never changed.
	index   index
	indexed int
}

// Add adds values, with the spellings that they take in messages.
func (s *Set) Add(values ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.values = append(s.values, values...)
}

// Values returns what was added.
func (s *Set) Values() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.values)
}

func (s *Set) currentIndex() index {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.indexed < len(s.values) {
		s.index, s.indexed = s.index.with(s.values[s.indexed:]), len(s.values)
	}
	return s.index
}

// Text masks the set's values in a text, also where they overlap, are quoted or
// encoded, appear one line at a time, or have been cut short.
func (s *Set) Text(text string) string { return s.Part(text, 0, len(text)) }

// Part returns text[from:to] masked. A value that straddles either end is
// recognised if the text goes on for [Margin] bytes.
func (s *Set) Part(text string, from, to int) string { return part(text, from, to, s) }

func part(text string, from, to int, sets ...*Set) string {
	if from == to {
		return ""
	}
	hidden := make([]bool, len(text))
	for _, set := range sets {
		set.currentIndex().mark(text, hidden)
	}
	if !slices.Contains(hidden, true) {
		return text[from:to]
	}
	var masked strings.Builder
	for i := from; i < to; i++ {
		if !hidden[i] {
			masked.WriteByte(text[i])
		} else if i == from || !hidden[i-1] {
			masked.WriteString(mask)
		}
	}
	return masked.String()
}

// Error masks the set's values in an error's message. The result still unwraps
// to the original.
func (s *Set) Error(err error) error {
	if err == nil {
		return nil
	}
	if message := s.Text(err.Error()); message != err.Error() {
		return &maskedError{message: message, cause: err}
	}
	return err
}

type maskedError struct {
	message string
	cause   error
}

func (e *maskedError) Error() string { return e.message }
func (e *maskedError) Unwrap() error { return e.cause }
