// Package redact keeps secrets out of errors and logs.
package redact

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
)

const mask = "***"

// shortValue is the length under which a value is masked only as a whole word,
// or "1" would blot out every digit 1.
const shortValue = 4

// A Set holds values to mask. The zero value is empty; it is safe for
// concurrent use.
type Set struct {
	mu     sync.Mutex
	values []string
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

// Text masks the set's values in a text.
func (s *Set) Text(text string) string { return Text(text, s.Values()) }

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

// Text masks the values in a text, also where they overlap, are Go-quoted, or
// appear one line at a time.
func Text(text string, values []string) string {
	var hidden []bool
	for _, value := range values {
		for _, spelling := range spellings(value) {
			for from := 0; ; {
				at := strings.Index(text[from:], spelling)
				if at < 0 {
					break
				}
				start, end := from+at, from+at+len(spelling)
				from = end
				if len(spelling) < shortValue && (isWordAt(text, start-1) || isWordAt(text, end)) {
					continue
				}
				if hidden == nil {
					hidden = make([]bool, len(text))
				}
				for i := start; i < end; i++ {
					hidden[i] = true
				}
			}
		}
	}
	if hidden == nil {
		return text
	}
	var masked strings.Builder
	for i := range len(text) {
		if !hidden[i] {
			masked.WriteByte(text[i])
		} else if i == 0 || !hidden[i-1] {
			masked.WriteString(mask)
		}
	}
	return masked.String()
}

func spellings(value string) []string {
	if value = strings.TrimSpace(value); value == "" {
		return nil
	}
	all := []string{value}
	// A long value is quoted only in part, so its start counts as a spelling.
	for _, format := range []string{value, string([]rune(value)[:min(200, len([]rune(value)))])} {
		if quoted := strconv.Quote(format); quoted[1:len(quoted)-1] != value {
			all = append(all, quoted[1:len(quoted)-1])
		}
	}
	if strings.Contains(value, "\n") {
		for line := range strings.Lines(value) {
			if line = strings.TrimSpace(line); len(line) >= 2*shortValue {
				all = append(all, line)
			}
		}
	}
	return all
}

func isWordAt(text string, at int) bool {
	if at < 0 || at >= len(text) {
		return false
	}
	c := text[at]
	return c == '_' || '0' <= c && c <= '9' || 'a' <= c|0x20 && c|0x20 <= 'z'
}

var (
	secretName = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?i)TOKEN|SECRET|PASSW(OR)?D|PASSPHRASE|CREDENTIAL|APIKEY|(^|_)(KEY|PASS|PAT|AUTH|HEADERS)(_|$)`)
	})
	// These name where a secret is, or what kind it is.
	pointerName = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?i)_(FILE|PATH|DIR|SOCK|NAME|NAMESPACE|TYPE|METHOD|BACKEND|URL)$`)
	})
	urlPassword = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`://[^/:@\s]*:([^/@\s]+)@`) })
)

// FromEnviron returns the values of secret-looking variables, and the passwords
// in any URLs.
func FromEnviron(environ []string) []string {
	var secrets []string
	for _, entry := range environ {
		name, value, _ := strings.Cut(entry, "=")
		_, notSwitch := strconv.ParseBool(value)
		if len(value) >= shortValue && notSwitch != nil && secretName().MatchString(name) && !pointerName().MatchString(name) {
			secrets = append(secrets, value)
		}
		secrets = append(secrets, URLPasswords(value)...)
	}
	return secrets
}

// URLPasswords returns the passwords of the URLs in a text.
func URLPasswords(text string) []string {
	if !strings.Contains(text, "@") {
		return nil
	}
	var passwords []string
	for _, match := range urlPassword().FindAllStringSubmatch(text, -1) {
		passwords = append(passwords, match[1])
	}
	return passwords
}
