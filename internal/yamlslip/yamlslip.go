// Package yamlslip names the slips that YAML picks up from editors and web pages,
// which are hard to see and which parsers describe badly.
package yamlslip

import (
	"bytes"
	"fmt"
)

// NoBreakSpace looks like a space, but is text to YAML.
const NoBreakSpace = "\u00a0"

// A Slip is a line with such a mistake.
type Slip struct {
	Line int
	// Problem is a sentence that lacks its subject, the line.
	Problem, Fix string
}

func (s Slip) String() string { return fmt.Sprintf("line %d %s; %s", s.Line, s.Problem, s.Fix) }

// Find returns the likely cause of a document's failure. A tab is often harmless,
// so it counts only beside the line of a syntax error, which is zero for none.
func Find(document []byte, errorLine int) (_ Slip, found bool) {
	number := 0
	for line := range bytes.Lines(document) {
		number++
		nearError := errorLine > 0 && errorLine-1 <= number && number <= errorLine+1
		switch {
		case bytes.HasPrefix(line, []byte("```")):
			return Slip{number, "is a Markdown fence", "remove it"}, true
		case hasNoBreakSyntax(line):
			return Slip{number, "has a no-break space outside a value", "replace it with a plain space"}, true
		case nearError && bytes.HasPrefix(bytes.TrimLeft(line, " "), []byte("\t")):
			return Slip{number, "is indented with a tab", "indent with spaces"}, true
		}
	}
	return Slip{}, false
}

// Explain adds to an error the slip that may have caused it.
func Explain(err error, document []byte, errorLine int) error {
	if slip, found := Find(document, errorLine); found && err != nil {
		return fmt.Errorf("%w; %s", err, slip)
	}
	return err
}

// hasNoBreakSyntax looks in the indentation, after a dash and after a key.
func hasNoBreakSyntax(line []byte) bool {
	line = bytes.TrimLeft(line, " -")
	if key, value, isPair := bytes.Cut(line, []byte(":")); isPair && !bytes.ContainsAny(key, " #'\""+NoBreakSpace) {
		line = bytes.TrimLeft(value, " ")
	}
	return bytes.HasPrefix(line, []byte(NoBreakSpace))
}
