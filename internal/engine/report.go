package engine

import (
	"context"
	"errors"
	"log/slog"
	"time"
)

// A Method is a kind of request.
type Method string

// The methods.
const (
	MethodMatch    Method = "match"
	MethodGenerate Method = "generate"
	MethodAnnounce Method = "announce"
)

// How a request can end.
const (
	OutcomeOK        = "ok"
	OutcomeMatched   = "matched"
	OutcomeUnmatched = "unmatched"
	OutcomeUndecided = "undecided"
	OutcomeRefused   = "refused"
	OutcomeError     = "error"
	OutcomePanic     = "panic"
	OutcomeTimeout   = "timeout"
	OutcomeCanceled  = "canceled"
)

// A Report is the account of a finished request. See cmp.Report.
type Report struct {
	Plugin, App, Revision string
	Outcome, Error        string
	Phases                []Phase
	UploadBytes           int64
	Cached                bool
}

// finish logs and reports the request, and returns its error fit to be shown.
func (r *request) finish(success string, err error) error {
	at := r.trace.snapshot()
	report := Report{
		App: r.variable("ARGOCD_APP_NAME"), Revision: r.variable("ARGOCD_APP_REVISION"),
		Outcome: r.outcome(success, err), Phases: at.phases,
		UploadBytes: max(r.header.Size, 0), Cached: r.archive != nil && r.archive.Cached(),
	}
	if at.plugin != nil {
		report.Plugin = at.plugin.ID
	}
	var total time.Duration
	var times []slog.Attr
	for _, phase := range Totals(at.phases) {
		total += phase.Duration
		times = append(times, milliseconds(phase.Name, phase.Duration))
	}
	level := slog.LevelInfo
	attrs := append([]slog.Attr{
		slog.String("method", string(r.method)), slog.String("plugin", report.Plugin), slog.String("outcome", report.Outcome),
		slog.Int64("upload_bytes", report.UploadBytes), slog.Bool("cached", report.Cached), milliseconds("total", total),
	}, times...)
	if err = r.secrets.Error(err); err != nil {
		level, report.Error = slog.LevelError, r.values.Text(err.Error())
		attrs = append(attrs, slog.String("error", report.Error))
	}
	r.plainLog.LogAttrs(context.Background(), level, "request", attrs...)
	r.observed(report)
	return err
}

func milliseconds(name string, d time.Duration) slog.Attr {
	return slog.Float64(name+"_ms", float64(d.Microseconds()/100)/10)
}

func (r *request) outcome(success string, err error) string {
	switch {
	case err == nil:
		return success
	case errors.Is(err, context.Canceled):
		return OutcomeCanceled
	case r.method == MethodMatch:
		return OutcomeUndecided
	case is[*crash](err):
		return OutcomePanic
	case errors.Is(err, context.DeadlineExceeded):
		return OutcomeTimeout
	case is[*refusal](err), is[*undecidedError](err):
		return OutcomeRefused
	default:
		return OutcomeError
	}
}

func is[E error](err error) bool {
	_, found := errors.AsType[E](err)
	return found
}
