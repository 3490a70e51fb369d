package shell_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/cmpkit/cmpkit/cmp/script/internal/shell"
)

// The outline of a script is its programs, with | if piped and > if diverted.
var outlines = map[string]string{
	"a | b || c && d; e &":                         "a| b c d e",
	"a \\\n  x |\n b":                              "a| b",
	`a '|' "|" \| "it's" # b | c`:                  "a",
	`a "x $(b "|" | c) y" ` + "`d | e`":            "a b|> c> d|> e>",
	"a <<-'EOF' | b\n x | y\n\tEOF\nc":             "a| b c",
	"a <<EOF\n$(b | c)\nEOF":                       "a b|> c>",
	"case $x in a|b) c;; (d|e) f | g ;;\nesac; h":  "c f| g h",
	"[[ $a =~ b|c ]] && d $((1|2)) ${e//|/}":       "d",
	"if ! A=1 /bin/a; then b >&2; else c 2>&1; fi": "a b> c",
	"for x in a b; do c <<<x >/dev/stdout; done":   "c",
	"a <(b) >| file; ((x|=1))":                     "a> b>",
	"{ a; b; } >file; f() { c; }; x=d; $x; $y":     "a> b> c d $",
}

func parse(script string) *shell.Script { return shell.Parse([]string{"sh", "-c", script}) }

func TestCommands(t *testing.T) {
	for script, want := range outlines {
		var outline []string
		for _, command := range parse(script).Commands {
			if program := command.Program(); program != "" {
				outline = append(outline, program+map[bool]string{true: "|"}[command.Piped]+map[bool]string{true: ">"}[command.Diverted])
			}
		}
		assert.Equal(t, want, strings.Join(outline, " "), script)
	}
	assert.Nil(t, parse(`a "unclosed | b`))
}

func TestScriptIndex(t *testing.T) {
	for line, want := range map[string]int{
		"sh -c x": 2, "/bin/bash --norc -euo pipefail -c x name": 5, "env A=1 bash -lc x": 4, "bash -c -- x": 3,
		"sh file -c x": -1, "sh -e file": -1, "sh -c": -1, "python -c x": -1,
	} {
		assert.Equal(t, want, shell.ScriptIndex(strings.Fields(line)), line)
	}
}

func FuzzCommands(f *testing.F) {
	for script := range outlines {
		f.Add(script)
	}
	f.Fuzz(func(t *testing.T, script string) {
		if parsed := parse(script); parsed != nil && parsed.AlwaysSucceedsAndPrints() {
			assert.NotEmpty(t, parsed.Commands)
		}
	})
}
