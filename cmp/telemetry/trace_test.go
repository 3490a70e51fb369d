package telemetry_test

import (
	"bytes"
	"context"
	"encoding/hex"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/trace"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/grpc/metadata"

	"github.com/cmpkit/cmpkit/cmp"
	"github.com/cmpkit/cmpkit/internal/testing/rig"
)

const (
	callersTrace = "0102030405060708090a0b0c0d0e0f10"
	callersSpan  = "1112131415161718"
	sampled      = "00-" + callersTrace + "-" + callersSpan + "-01"
	unsampled    = "00-" + callersTrace + "-" + callersSpan + "-00"
)

// traced renders one app and shuts down, which flushes the spans.
type traced struct {
	server           *cmp.Server
	app, traceparent string
	args             []string
}

func (r traced) run(t *testing.T) (c *collector, log string) {
	t.Helper()
	if r.server == nil {
		r.server = newServer()
	}
	c = startCollector(t)
	e, err := extend(t, r.server, append([]string{"--otlp-address", c.address}, r.args...)...)
	require.NoError(t, err)
	rig.Serve(t, r.server)
	ctx := t.Context()
	if r.traceparent != "" {
		ctx = metadata.AppendToOutgoingContext(ctx, "traceparent", r.traceparent, "tracestate", "vendor=kept")
	}
	// The span tells how it went.
	_, _ = rig.Dial(t, r.server.SocketDir, "demo").Generate(ctx, pack(t, matching, r.app))
	e.stop()
	return c, e.log.String()
}

func TestPhasesAreChildrenOfTheRequest(t *testing.T) {
	c, _ := traced{app: "extract", traceparent: sampled}.run(t)

	request := c.only(t, "cmpkit.generate")
	assert.Equal(t, callersTrace, hex.EncodeToString(request.GetTraceId()))
	assert.Equal(t, callersSpan, hex.EncodeToString(request.GetParentSpanId()))
	assert.Equal(t, "vendor=kept", request.GetTraceState())
	assert.Equal(t, tracepb.Status_STATUS_CODE_UNSET, request.GetStatus().GetCode())
	assert.Equal(t, map[string]string{
		"cmpkit.plugin": "demo", "cmpkit.app": "extract", "cmpkit.revision": "abc123", "cmpkit.outcome": "ok",
	}, texts(request.GetAttributes()))

	var names []string
	for _, phase := range c.find(func(s span) bool { return bytes.Equal(s.GetParentSpanId(), request.GetSpanId()) }) {
		names = append(names, phase.GetName())
		assert.GreaterOrEqual(t, phase.GetStartTimeUnixNano(), request.GetStartTimeUnixNano(), phase.GetName())
		assert.LessOrEqual(t, phase.GetEndTimeUnixNano(), request.GetEndTimeUnixNano(), phase.GetName())
	}
	assert.Subset(t, names, []string{"upload", "queue", "match", "parameters", "init", "generate", "extract"})
}

func TestAPluginCanAddSpans(t *testing.T) {
	generate := func(ctx context.Context, req *cmp.Request) (cmp.Manifests, error) {
		ctx, span := trace.SpanFromContext(ctx).TracerProvider().Tracer("demo").Start(ctx, "decrypt")
		defer span.End()
		return obedient{}.Generate(ctx, req)
	}
	c, _ := traced{server: &cmp.Server{Plugins: []cmp.Definition{{Name: "demo", Plugin: cmp.GenerateFunc(generate)}}}}.run(t)
	assert.Equal(t, c.only(t, "cmpkit.generate").GetSpanId(), c.only(t, "decrypt").GetParentSpanId())
}

func TestFailuresAreMarked(t *testing.T) {
	t.Run("without the app's values", func(t *testing.T) {
		c, _ := traced{app: "fail"}.run(t)
		status := c.only(t, "cmpkit.generate").GetStatus()
		assert.Equal(t, tracepb.Status_STATUS_CODE_ERROR, status.GetCode())
		assert.Contains(t, status.GetMessage(), "cannot use")
		assert.NotContains(t, status.GetMessage(), "open-sesame")
	})
	t.Run("however long or broken the text", func(t *testing.T) {
		c, _ := traced{app: "garble"}.run(t)
		message := c.only(t, "cmpkit.generate").GetStatus().GetMessage()
		assert.Contains(t, message, "ééé")
		assert.Less(t, len(message), 2100)
	})
}

func TestSampling(t *testing.T) {
	for name, test := range map[string]struct {
		ratio, traceparent string
		want               int
	}{
		"a new trace is kept":              {"1", "", 1},
		"or dropped":                       {"0", "", 0},
		"the caller's yes beats a zero":    {"0", sampled, 1},
		"the caller's no beats a one":      {"1", unsampled, 0},
		"a malformed parent starts afresh": {"1", "nonsense", 1},
	} {
		t.Run(name, func(t *testing.T) {
			c, _ := traced{traceparent: test.traceparent, args: []string{"--otlp-sample-ratio", test.ratio}}.run(t)
			assert.Len(t, c.named("cmpkit.generate"), test.want)
			assert.Len(t, c.named("upload"), test.want)
		})
	}
}

func TestHeaders(t *testing.T) {
	for name, test := range map[string]struct {
		values []string
		want   map[string]string
	}{
		"a list":            {[]string{"a=1, B = 2"}, map[string]string{"a": "1", "b": "2"}},
		"a repeated flag":   {[]string{"a=1,b=2", "a=3"}, map[string]string{"a": "3", "b": "2"}},
		"padded base64":     {[]string{"a=Basic eA==,b=2"}, map[string]string{"a": "Basic eA==", "b": "2"}},
		"a lone pair":       {[]string{"a=1,2"}, map[string]string{"a": "1,2"}},
		"a quoted pair":     {[]string{`"a=1,2",b=3`}, map[string]string{"a": "1,2", "b": "3"}},
		"quotes in a value": {[]string{`a=say "x",b=3`}, map[string]string{"a": `say "x"`, "b": "3"}},
	} {
		t.Run(name, func(t *testing.T) {
			var args []string
			for _, value := range test.values {
				args = append(args, "--otlp-headers", value)
			}
			c, log := traced{args: args}.run(t)
			for key, value := range test.want {
				assert.Equal(t, []string{value}, c.only(t, "cmpkit.generate").headers.Get(key), key)
			}
			assert.NotContains(t, log, "ERROR")
		})
	}
}

func TestResource(t *testing.T) {
	c, _ := traced{}.run(t)
	assert.Equal(t, "argocd-cmp-server", c.only(t, "cmpkit.generate").resource["service.name"])

	c, _ = traced{args: []string{"--otlp-attrs", "service.name:mine, site:https://example.com:8443"}}.run(t)
	assert.Subset(t, c.only(t, "cmpkit.generate").resource, map[string]string{"service.name": "mine", "site": "https://example.com:8443"})
}

func TestMalformedItemsAreSkippedAndNotShown(t *testing.T) {
	c, log := traced{args: []string{"--otlp-headers", "a=1,Bearer hunter2,b=2", "--otlp-attrs", ":nameless,kept:yes"}}.run(t)
	request := c.only(t, "cmpkit.generate")
	assert.Equal(t, []string{"2"}, request.headers.Get("b"))
	assert.Equal(t, "yes", request.resource["kept"])
	assert.Contains(t, log, `--otlp-headers that is not key=value","item":2`)
	assert.Contains(t, log, `--otlp-attrs that is not key:value","item":1`)
	assert.NotContains(t, log, "hunter2")
}
