package shell

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// SetsPipefail reports whether the shell's options or a command turn pipefail on.
func (s *Script) SetsPipefail() bool {
	return slices.Contains(s.Options, "pipefail") || slices.ContainsFunc(s.Commands, Command.SetsPipefail)
}

// SetsPipefail reports whether the command is "set -o pipefail" or the like.
func (c Command) SetsPipefail() bool {
	i := slices.Index(c.Words, "pipefail")
	return i > 0 && c.Program() == "set" && strings.HasPrefix(c.Words[i-1], "-")
}

// TriesPipefail reports whether a subshell does nothing but set it, which is how a
// portable script finds out if it can.
func (s *Script) TriesPipefail() bool {
	for node := range syntax.Preorder(s.file) {
		if subshell, ok := node.(*syntax.Subshell); ok && len(subshell.Stmts) == 1 && s.command(subshell.Stmts[0]).SetsPipefail() {
			return true
		}
	}
	return false
}
