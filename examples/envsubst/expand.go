package envsubst

import (
	"bytes"
	"fmt"
	"io/fs"
	"slices"
	"strings"
)

// maxText bounds an app's files, before and after substitution. Parsed YAML
// takes many times its size, and the plugin shares the sidecar's memory.
const maxText = 32 << 20

// An expander substitutes variables in the files of one render.
type expander struct {
	strict    bool
	variables map[string]string
	produced  int
}

func newExpander(strict bool, environs ...[]string) *expander {
	e := &expander{strict: strict, variables: make(map[string]string)}
	for _, entry := range slices.Concat(environs...) {
		name, value, _ := strings.Cut(entry, "=")
		e.variables[name] = value
	}
	return e
}

// expandFile replaces $NAME and ${NAME}. Any other dollar sign stays, and a
// value is not searched again.
func (e *expander) expandFile(files fs.FS, file string) ([]byte, error) {
	tooLarge := func() error { return fmt.Errorf("%s: the app's text is larger than %d MiB", file, maxText>>20) }
	if info, err := fs.Stat(files, file); err == nil && info.Size() > maxText {
		return nil, tooLarge()
	}
	text, err := fs.ReadFile(files, file)
	if err != nil {
		return nil, err
	}
	expanded := make([]byte, 0, len(text)+len(text)/8)
	for rest := text; ; {
		before, after, found := bytes.Cut(rest, []byte("$"))
		if expanded = append(expanded, before...); e.produced+len(expanded) > maxText {
			return nil, tooLarge()
		}
		if !found {
			e.produced += len(expanded)
			return expanded, nil
		}
		name, length := reference(after)
		value, set := e.variables[name]
		switch {
		case length == 0:
			value = "$"
		case !set && e.strict:
			line := 1 + bytes.Count(text[:len(text)-len(after)], []byte("\n"))
			return nil, fmt.Errorf("%s:%d: the variable %s is not set%s", file, line, name, e.hint(name))
		}
		expanded, rest = append(expanded, value...), after[length:]
	}
}

func (e *expander) hint(name string) string {
	if _, set := e.variables["ARGOCD_ENV_"+name]; set {
		return "; Argo CD passes the Application's variable as ARGOCD_ENV_" + name
	}
	return ""
}

// reference reads NAME or {NAME} at the start of text. A length of zero means
// that neither is there.
func reference(text []byte) (name string, length int) {
	inner, braced := bytes.CutPrefix(text, []byte("{"))
	for length < len(inner) && isNameByte(inner[length], length == 0) {
		length++
	}
	switch name = string(inner[:length]); {
	case !braced:
		return name, length
	case length > 0 && bytes.HasPrefix(inner[length:], []byte("}")):
		return name, length + len("{}")
	default:
		return "", 0
	}
}

func isNameByte(c byte, first bool) bool {
	return c == '_' || 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || !first && '0' <= c && c <= '9'
}
