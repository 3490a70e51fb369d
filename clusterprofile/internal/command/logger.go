package command

import (
	"io"
	"log/slog"

	"github.com/go-logr/logr"
)

func newLogger(out io.Writer, format string, level slog.Level) logr.Logger {
	options := &slog.HandlerOptions{Level: level, ReplaceAttr: plainDebugLevel}
	if format == "text" {
		return logr.FromSlogHandler(slog.NewTextHandler(out, options))
	}
	return logr.FromSlogHandler(slog.NewJSONHandler(out, options))
}

// plainDebugLevel keeps logr's verbosities from showing as "DEBUG+3", which log
// collectors don't recognize.
func plainDebugLevel(_ []string, attr slog.Attr) slog.Attr {
	if attr.Key == slog.LevelKey {
		if level, ok := attr.Value.Any().(slog.Level); ok && level < slog.LevelInfo {
			return slog.Any(slog.LevelKey, slog.LevelDebug)
		}
	}
	return attr
}
