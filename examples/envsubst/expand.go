package envsubst

import (
	"bytes"
	"context"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/cmpkit/cmpkit/cmp"
)

// maxText bounds an app's files, before and after substitution. Parsed YAML
// takes many times its size, and the plugin shares the sidecar's memory.
const maxText = 32 << 20

// An expander substitutes variables in the files of one render.
type expander struct {
	strict    bool
	variables map[string]string
	only      map[string]bool // nil means every name
	blanked   []string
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
func (e *expander) expandFile(ctx context.Context, req *cmp.Request, file string) ([]byte, error) {
	files := req.Files()
	tooLarge := func() error { return fmt.Errorf("%s: the app's text is larger than %d MiB", file, maxText>>20) }
	if info, err := fs.Stat(files, file); err == nil && info.Size() > maxText {
		return nil, tooLarge()
	}
	text, err := fs.ReadFile(files, file)
	if err == nil {
		// Argo CD reads a directory's manifests in UTF-16 too.
		text, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), text)
	}
	if err != nil {
		return nil, err
	}
	var expanded []byte
	// A variable can be far longer than its name, so room is reserved as the text grows.
	grow := func(n int) error {
		if e.produced+len(expanded)+n > maxText {
			return tooLarge()
		}
		if cap(expanded)-len(expanded) >= n {
			return nil
		}
		size := max(len(text)+len(text)/8, 2*cap(expanded), len(expanded)+n)
		err := req.Reserve(ctx, int64(size))
		if err == nil {
			expanded = append(make([]byte, 0, size), expanded...)
		}
		return err
	}
	for rest := text; ; {
		before, after, found := bytes.Cut(rest, []byte("$"))
		if err := grow(len(before)); err != nil {
			return nil, err
		}
		expanded = append(expanded, before...)
		if !found {
			e.produced += len(expanded)
			return expanded, nil
		}
		name, length := reference(after)
		value, set := e.variables[name]
		switch {
		case length == 0:
			value = "$"
		case e.only != nil && !e.only[name]:
			value, length = "$", 0
		case !set && e.strict:
			line := 1 + bytes.Count(text[:len(text)-len(after)], []byte("\n"))
			return nil, fmt.Errorf("%s:%d: the variable %s is not set%s", file, line, name, e.hint(name))
		case !set && len(e.blanked) < mostBlanked && !slices.Contains(e.blanked, name):
			e.blanked = append(e.blanked, name)
		}
		if err := grow(len(value)); err != nil {
			return nil, err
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
