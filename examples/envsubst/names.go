package envsubst

import (
	"context"
	"fmt"
	"log/slog"
	"strings"

	"github.com/go-logr/logr"
)

// mostBlanked bounds the names in a warning.
const mostBlanked = 20

// parseNames reads the variables parameter. An item is a name, or text with references
// as GNU envsubst takes it. With no names it returns nil.
func parseNames(items []string) (map[string]bool, error) {
	var names map[string]bool
	separates := func(r rune) bool { return strings.ContainsRune("$,: \t\r\n", r) }
	for word := range strings.FieldsFuncSeq(strings.Join(items, " "), separates) {
		name, length := reference([]byte(word))
		if length != len(word) {
			return nil, fmt.Errorf("parameter variables: %.100q is not a variable's name", word)
		}
		if names == nil {
			names = make(map[string]bool)
		}
		names[name] = true
	}
	return names, nil
}

func (e *expander) reportBlanked(ctx context.Context) {
	if len(e.blanked) == 0 {
		return
	}
	message := "variables that are not set were replaced with nothing"
	if e.only == nil {
		message += "; to keep text such as nginx's $host, list the real ones in the array parameter variables"
	}
	slog.New(logr.ToSlogHandler(logr.FromContextOrDiscard(ctx))).Warn(message, "names", fmt.Sprintf("%.1000s", strings.Join(e.blanked, " ")))
}
