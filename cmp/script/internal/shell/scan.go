package shell

import (
	"slices"
	"strings"
)

// Commands lists a script's simple commands, those in substitutions too.
func Commands(script string) []Command {
	s := scanner{rest: script}
	s.scanList("", false)
	return s.commands
}

type scanner struct {
	rest     string
	commands []Command
	// hereDocuments are the end markers of those that start after this line.
	hereDocuments []string
}

func (s *scanner) take(prefixes ...string) bool {
	for _, prefix := range prefixes {
		if rest, found := strings.CutPrefix(s.rest, prefix); found {
			s.rest = rest
			return true
		}
	}
	return false
}

func (s *scanner) skipPast(end string) (skipped string) {
	skipped, s.rest, _ = strings.Cut(s.rest, end)
	return skipped
}

// scanList reads commands up to and including end, or to the script's end.
func (s *scanner) scanList(end string, diverted bool) {
	current := Command{Diverted: diverted}
	finish := func() {
		if current.Words != nil || current.Piped {
			s.commands = append(s.commands, current)
		}
		current = Command{Diverted: diverted}
	}
	defer finish()
	for s.rest != "" && (end == "" || !s.take(end)) {
		switch {
		case s.take(" ", "\t", "\\\n"):
		case s.take("\n"):
			finish()
			s.skipHereDocuments()
		case s.take("#"):
			s.skipPast("\n")
			s.rest = "\n" + s.rest
		case s.take(";;"):
			finish()
			s.skipCasePattern()
		case s.take("<<<"):
			s.scanTarget(end)
		case s.take("<<-", "<<"):
			s.hereDocuments = append(s.hereDocuments, s.scanTarget(end))
		case s.take("<(", ">("):
			s.scanList(")", true)
		case s.take("2>>", "2>&", "2>", "<"):
			s.scanTarget(end)
		case s.take("&>>", "&>", "1>&", "1>", ">>", ">&", ">|", ">"):
			target := s.scanTarget(end)
			current.Diverted = current.Diverted || target != "1" && target != "/dev/stdout"
		case s.take("||", "&&", ";", "&", ")"):
			finish()
		case s.take("|&", "|"):
			current.Piped = true
			finish()
		case s.take("(("):
			s.skipPast("))")
		case s.take("("):
			s.scanList(")", diverted)
		case s.take("[[ "):
			current.Words = append(current.Words, "[[")
			s.skipPast(" ]]")
		default:
			current.Words = append(current.Words, s.scanWord(end))
			if words := current.Words; len(words) >= 3 && words[len(words)-3] == "case" && words[len(words)-1] == "in" {
				finish()
				s.skipCasePattern()
			}
		}
	}
}

func (s *scanner) scanTarget(end string) string {
	s.rest = strings.TrimLeft(s.rest, " \t")
	return s.scanWord(end)
}

func (s *scanner) scanWord(end string) string {
	var word strings.Builder
	quoted := false
	for s.rest != "" && (quoted || !strings.ContainsAny(s.rest[:1], " \t\n;&|<>()"+end)) {
		switch {
		case s.take(`"`):
			quoted = !quoted
		case !quoted && s.take("'"):
			word.WriteString(s.skipPast("'"))
		case s.skipSubstitution():
			word.WriteString("$")
		default:
			if len(s.rest) > 1 {
				s.take(`\`)
			}
			word.WriteByte(s.rest[0])
			s.rest = s.rest[1:]
		}
	}
	return word.String()
}

func (s *scanner) skipSubstitution() bool {
	switch {
	case s.take("$(("):
		s.skipPast("))")
	case s.take("$("):
		s.scanList(")", true)
	case s.take("`"):
		s.scanList("`", true)
	case s.take("${"):
		s.skipPast("}")
	default:
		return false
	}
	return true
}

// skipCasePattern passes over "a|b)", which is no pipeline.
func (s *scanner) skipCasePattern() {
	if s.rest = strings.TrimSpace(s.rest); !strings.HasPrefix(s.rest, "esac") {
		s.skipPast(")")
	}
}

func (s *scanner) skipHereDocuments() {
	for len(s.hereDocuments) > 0 && s.rest != "" {
		if strings.TrimSpace(s.skipPast("\n")) == s.hereDocuments[0] {
			s.hereDocuments = slices.Delete(s.hereDocuments, 0, 1)
		}
	}
}
