package command

import (
	"log/slog"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestLogger(t *testing.T) {
	t.Parallel()
	logDetail := func(format string, level slog.Level) string {
		var out strings.Builder
		newLogger(&out, format, level).V(1).Info("detail")
		return out.String()
	}
	assert.Contains(t, logDetail("json", slog.LevelDebug), `"level":"DEBUG","msg":"detail"`)
	assert.Contains(t, logDetail("text", slog.LevelDebug), "level=DEBUG msg=detail")
	assert.Empty(t, logDetail("json", slog.LevelInfo))
}
