package cmdline

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// ParseLevel reads --loglevel.
func ParseLevel(name string) (slog.Level, error) {
	level, known := map[string]slog.Level{
		"trace": slog.LevelDebug - 4, "debug": slog.LevelDebug, "info": slog.LevelInfo, "warn": slog.LevelWarn,
		"warning": slog.LevelWarn, "error": slog.LevelError, "fatal": slog.LevelError + 4, "panic": slog.LevelError + 4,
	}[strings.ToLower(name)]
	if !known {
		return 0, Usagef("--loglevel is %q, not debug, info, warn or error", name)
	}
	return level, nil
}

// StructuredLog returns a server's log, in the format of --logformat.
func StructuredLog(to io.Writer, format string, least slog.Level) (slog.Handler, error) {
	options := &slog.HandlerOptions{Level: least}
	switch strings.ToLower(format) {
	case "json":
		return slog.NewJSONHandler(to, options), nil
	case "text":
		return slog.NewTextHandler(to, options), nil
	default:
		return nil, Usagef("--logformat is %q, not json or text", format)
	}
}

// HumanLog returns the log of a command that a person runs.
func (c Console) HumanLog(least slog.Level) slog.Handler {
	return humanHandler{to: c.Err, least: least, writing: new(sync.Mutex)}
}

// A humanHandler writes for someone who has just typed the command: no time, and
// text of several lines, such as a stack, as it is.
type humanHandler struct {
	to      io.Writer
	least   slog.Level
	writing *sync.Mutex
	group   string
	attrs   []slog.Attr
}

func (h humanHandler) Enabled(_ context.Context, level slog.Level) bool { return level >= h.least }

func (h humanHandler) WithGroup(name string) slog.Handler {
	h.group += name + "."
	return h
}

func (h humanHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	h.attrs = slices.Clone(h.attrs)
	for _, attr := range attrs {
		// The pipeline puts these on every line, to tell a server's requests apart.
		if attr.Key != "app" && attr.Key != "revision" {
			h.attrs = append(h.attrs, slog.Attr{Key: h.group + attr.Key, Value: attr.Value})
		}
	}
	return h
}

func (h humanHandler) Handle(_ context.Context, record slog.Record) error {
	// The pipeline's account of a request repeats the command's own error.
	if record.Message == "request" && h.least > slog.LevelInfo {
		return nil
	}
	var line, below strings.Builder
	line.WriteString(levelName(record.Level) + ": " + record.Message)
	write := func(key string, value slog.Value) {
		switch text := value.Resolve().String(); {
		case strings.Contains(text, "\n"):
			fmt.Fprintf(&below, "    %s\n", strings.ReplaceAll(strings.TrimSpace(text), "\n", "\n    "))
		case text == "" || strings.ContainsAny(text, ` "=`):
			fmt.Fprintf(&line, " %s=%s", key, strconv.Quote(text))
		default:
			fmt.Fprintf(&line, " %s=%s", key, text)
		}
	}
	for _, attr := range h.attrs {
		write(attr.Key, attr.Value)
	}
	for attr := range record.Attrs {
		write(h.group+attr.Key, attr.Value)
	}
	h.writing.Lock()
	defer h.writing.Unlock()
	_, err := io.WriteString(h.to, Printable(line.String()+"\n"+below.String()))
	return err
}

func levelName(level slog.Level) string {
	switch {
	case level >= slog.LevelError:
		return "error"
	case level >= slog.LevelWarn:
		return "warning"
	case level >= slog.LevelInfo:
		return "info"
	default:
		return "debug"
	}
}
