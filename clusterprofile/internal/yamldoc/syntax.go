package yamldoc

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
)

var (
	jsonStart       = regexp.MustCompile(`^\s*\{\s*"`)
	yamlErrorPrefix = regexp.MustCompile(`^yaml: (line \d+: )?`)
)

// commonSlips are those that the YAML parser's own message does not explain.
var commonSlips = []struct {
	pattern *regexp.Regexp
	advice  string
}{
	{regexp.MustCompile(`(?m)^ *\t`), "found a tab; indent with spaces"},
	{regexp.MustCompile(`(?m)(^ *|[:-])\x{A0}`), "found a no-break space; use a plain space"},
	{regexp.MustCompile(`(?m)^ *(//|/\*)`), "found a comment that neither JSON nor YAML allows; remove it"},
	{regexp.MustCompile("(?m)^```"), "found a Markdown code fence; remove it"},
}

// locateSyntaxError finds the line at fault. The YAML parser names the start of
// the enclosing block, or no line at all.
func locateSyntaxError(text []byte, yamlErr error) error {
	if jsonStart.Match(text) {
		if err, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(text, new(json.RawMessage))); ok {
			return fmt.Errorf("line %d: %w", lastLine(text[:err.Offset]), err)
		}
	}
	// Drop lines from the end for as long as the same error remains.
	for len(text) > 0 {
		shorter := text[:bytes.LastIndexByte(text[:len(text)-1], '\n')+1]
		if _, err := parseDocuments(shorter); err == nil || err.Error() != yamlErr.Error() {
			break
		}
		text = shorter
	}
	// The parser may notice a slip only a line or two later.
	for _, slip := range commonSlips {
		for _, match := range slip.pattern.FindAllIndex(text, -1) {
			if line := lastLine(text[:match[1]]); line >= lastLine(text)-2 {
				return fmt.Errorf("line %d: %s", line, slip.advice)
			}
		}
	}
	return fmt.Errorf("line %d: %s", lastLine(text), yamlErrorPrefix.ReplaceAllString(yamlErr.Error(), ""))
}

func lastLine(text []byte) int {
	newline := []byte("\n")
	return 1 + bytes.Count(bytes.TrimSuffix(text, newline), newline)
}
