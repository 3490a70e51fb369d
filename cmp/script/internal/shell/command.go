// Package shell reads enough of an inline script to give advice on it. It runs
// nothing, and nothing but a warning depends on it.
package shell

import (
	"path"
	"regexp"
	"slices"
	"strings"
)

// A Command is one simple command of a script.
type Command struct {
	// Words are without their quotes. A substitution stands as "$".
	Words []string
	// Piped means that its output goes to the next command.
	Piped bool
	// Diverted means that its output goes to a file, stderr or a substitution.
	Diverted bool
}

var (
	assignment = regexp.MustCompile(`^\w+\+?=`)
	keywords   = strings.Fields("! { } if then elif else fi while until do done esac")
)

// Program returns the name of what runs, or "" if the command is only syntax.
func (c Command) Program() string {
	i := slices.IndexFunc(c.Words, func(word string) bool { return !slices.Contains(keywords, word) && !assignment.MatchString(word) })
	if i < 0 || c.Words[i] == "for" || c.Words[i] == "case" {
		return ""
	}
	return path.Base(c.Words[i])
}

// ScriptIndex returns where the script is in a command line such as
// [bash -euc SCRIPT], or -1 if it has none.
func ScriptIndex(argv []string) int {
	at := slices.IndexFunc(argv, func(word string) bool {
		return slices.Contains([]string{"sh", "bash", "dash", "ash", "ksh", "zsh"}, path.Base(word))
	})
	if at < 0 {
		return -1
	}
	inline := false
	for at++; at < len(argv); at++ {
		switch word := argv[at]; {
		case strings.HasPrefix(word, "--"):
		case strings.HasPrefix(word, "-") || strings.HasPrefix(word, "+"):
			inline = inline || strings.Contains(word, "c")
			// Each o takes the name of an option.
			at += strings.Count(word, "o")
		case inline:
			return at
		default:
			return -1
		}
	}
	return -1
}
