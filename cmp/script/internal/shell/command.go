package shell

import (
	"path"
	"slices"
	"strings"
)

// A Command is one simple command of a script. One with no words stands for a
// compound command that is piped or redirected.
type Command struct {
	// Words are without their quotes. An expansion stands as Unknown, unless it is
	// of a variable that the script sets just once, to plain text.
	Words []string
	// Piped means that its output goes to the next command.
	Piped bool
	// Diverted means that its output goes to a file, stderr or a substitution.
	Diverted bool
	// Overwrites are the files that > gives its output to, and Appends those that
	// get its stderr or are added to.
	Overwrites, Appends []string
}

// Unknown stands in a word for what is known only when the script runs.
const Unknown = "$"

// Program returns the name of what runs, or "" if there is none.
func (c Command) Program() string {
	if len(c.Words) == 0 {
		return ""
	}
	return path.Base(c.Words[0])
}

// Unwrap returns the command that one such as "exec env A=1 helm" comes down to.
func (c Command) Unwrap() Command {
	for len(c.Words) > 1 && slices.Contains([]string{"exec", "env", "command", "nohup"}, c.Program()) {
		at := 1 + slices.IndexFunc(c.Words[1:], func(word string) bool { return !strings.Contains(word, "=") })
		if at == 0 || strings.HasPrefix(c.Words[at], "-") {
			break
		}
		c.Words = c.Words[at:]
	}
	return c
}

// ProgramIndex returns where the shell is in a command line, or -1.
func ProgramIndex(argv []string) int {
	return slices.IndexFunc(argv, func(word string) bool {
		return slices.Contains([]string{"sh", "bash", "dash", "ash", "ksh", "zsh"}, path.Base(word))
	})
}

// ScriptIndex returns where the script is in a command line such as
// [bash -euc SCRIPT], or -1 if it has none.
func ScriptIndex(argv []string) int {
	at := ProgramIndex(argv)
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
