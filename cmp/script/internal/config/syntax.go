package config

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

var (
	errorLine     = regexp.MustCompile(`^line (\d+): `)
	unquotedStar  = regexp.MustCompile(`(?i)(fileName|glob): +\*`)
	codeFence     = regexp.MustCompile("^```")
	tabIndent     = regexp.MustCompile(`^ *\t`)
	noBreakSyntax = regexp.MustCompile(`^[ -]*(\w+:)? *\x{A0}`)
)

// addSyntaxError adds the parser's complaint, and what commonly causes it.
func (s *Set) addSyntaxError(from origin, text string, err error) {
	problem, line := strings.TrimPrefix(err.Error(), "yaml: "), 1
	if match := errorLine.FindStringSubmatch(problem); match != nil {
		line, _ = strconv.Atoi(match[1])
		problem = problem[len(match[0]):]
	}
	lines := strings.Split(text, "\n")
	fix := "check the indentation and quotes at or just after this line"
	if i := slices.IndexFunc(lines, func(written string) bool { return !utf8.ValidString(written) }); i >= 0 {
		line, fix = i+1, "save the file as UTF-8"
	} else if i := slices.IndexFunc(lines, codeFence.MatchString); i >= 0 {
		line, fix = i+1, "remove the Markdown fence"
	} else if i := slices.IndexFunc(lines, unquotedStar.MatchString); i >= 0 {
		line, fix = i+1, "quote a pattern that starts with *"
	} else if slices.ContainsFunc(lines[min(line-1, len(lines)):min(line+1, len(lines))], tabIndent.MatchString) {
		fix = "indent with spaces, not tabs"
	}
	s.fatal(from.at(line), "this is not valid YAML: "+problem, fix)
}

// blameNoBreakSpace replaces the findings of a document that failed to load with
// their invisible cause, which comes of copying from a web page.
func (s *Set) blameNoBreakSpace(from origin, text string, firstFinding int) {
	if !slices.ContainsFunc(s.Findings[firstFinding:], func(f Finding) bool { return f.Fatal }) {
		return
	}
	if i := slices.IndexFunc(strings.Split(text, "\n"), noBreakSyntax.MatchString); i >= 0 {
		s.Findings = s.Findings[:firstFinding]
		s.fatal(from.at(i+1), "this line has a no-break space outside a value", "replace it with a plain space")
	}
}
