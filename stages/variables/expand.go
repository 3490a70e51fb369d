package variables

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
)

const (
	// maxInserted bounds the text that variables add to one render.
	maxInserted = 64 << 20
	// maxNesting bounds defaults within defaults.
	maxNesting = 16
)

// opening is the start of a reference, up to its end or its default.
var opening = regexp.MustCompile(`^\$\{([A-Za-z_][A-Za-z0-9_]*)(\}|:-)`)

// An expander substitutes variables in the strings of one render.
type expander struct {
	lookup            func(name string) (value string, set bool)
	inserted, nesting int
}

func (e *expander) expand(text string) (string, error) {
	var done strings.Builder
	for {
		at := strings.Index(text, "${")
		if at < 0 && done.Len() == 0 {
			return text, nil
		} else if at < 0 {
			return done.String() + text, nil
		}
		before, match := text[:at], opening.FindStringSubmatch(text[at:])
		if match == nil {
			done.WriteString(text[:at+2])
			text = text[at+2:]
			continue
		}
		text = text[at+len(match[0]):]
		if strings.HasSuffix(before, "$") {
			done.WriteString(before + match[0][1:])
			continue
		}
		value, rest, err := e.reference(match[1], match[2] == ":-", text)
		if err != nil {
			return "", err
		}
		done.WriteString(before + value)
		text = rest
	}
}

// reference returns the value of a reference, and the text after its end.
func (e *expander) reference(name string, hasDefault bool, text string) (value, rest string, err error) {
	value, set := e.lookup(name)
	if e.inserted += len(value); e.inserted > maxInserted {
		return "", "", fmt.Errorf("variables add more than %d MiB of text", maxInserted>>20)
	}
	if !hasDefault {
		if !set {
			err = fmt.Errorf("the variable %s is not set; add it to the Application's plugin.env, give a default as in ${%[1]s:-text}, or write $${%[1]s} to keep it", name)
		}
		return value, text, err
	}
	end := closingBrace(text)
	switch {
	case end < 0:
		return "", "", fmt.Errorf("the default of the variable %s has no closing brace", name)
	case value != "":
	case e.nesting == maxNesting:
		return "", "", errors.New("defaults are nested too deeply")
	default:
		e.nesting++
		value, err = e.expand(text[:end])
		e.nesting--
	}
	return value, text[end+1:], err
}

// closingBrace finds the first brace that closes none opened in the text.
func closingBrace(text string) int {
	for at, open := 0, 0; at < len(text); at++ {
		switch text[at] {
		case '{':
			open++
		case '}':
			if open--; open < 0 {
				return at
			}
		}
	}
	return -1
}
