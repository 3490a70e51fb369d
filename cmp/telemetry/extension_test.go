package telemetry_test

import (
	"context"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/grpc/tap"

	"github.com/cmpkit/cmpkit/cmp"
	"github.com/cmpkit/cmpkit/internal/testing/rig"
)

func TestOffWithoutAnAddress(t *testing.T) {
	server, running := newServer(), goleak.IgnoreCurrent()
	e, err := extend(t, server, "--otlp-headers", "malformed", "--otlp-sample-ratio", "7")
	require.NoError(t, err)
	goleak.VerifyNone(t, running)
	assert.Empty(t, server.Observers)
	assert.Empty(t, e.log.String())
}

func TestBadSettingsStopTheStart(t *testing.T) {
	taken, c := serveMetrics(t, newServer()), startCollector(t)
	for _, test := range []struct{ flag, value, want string }{
		{"--metrics-address", taken, "--metrics-address takes a host:port that nothing else in the pod uses"},
		{"--metrics-address", "8085", "missing port in address"},
		{"--otlp-sample-ratio", "1.5", "--otlp-sample-ratio is 1.5, not a number from 0 to 1"},
		{"--otlp-sample-ratio", "-0.1", "--otlp-sample-ratio is -0.1"},
		{"--otlp-sample-ratio", "NaN", "--otlp-sample-ratio is NaN"},
	} {
		_, err := extend(t, newServer(), "--otlp-address", c.address, test.flag, test.value)
		assert.ErrorContains(t, err, test.want)
	}
}

func TestAURLIsNotACollectorsAddress(t *testing.T) {
	server := newServer()
	e, err := extend(t, server, "--otlp-address", "http://"+startCollector(t).address)
	require.NoError(t, err)
	assert.Contains(t, e.log.String(), "--otlp-address takes host:port, not a URL")
	assert.Empty(t, server.Observers)
}

func TestARefusingCollectorIsOnlyLogged(t *testing.T) {
	c := startCollector(t, grpc.InTapHandle(func(ctx context.Context, _ *tap.Info) (context.Context, error) {
		return ctx, status.Error(codes.Unauthenticated, "no token")
	}))
	server := newServer()
	e, err := extend(t, server, "--otlp-address", c.address)
	require.NoError(t, err)
	_, err = server.Render(t.Context(), cmp.Source{Repo: matching})
	require.NoError(t, err)
	e.stop()
	assert.Regexp(t, `could not send traces.*no token`, e.log.String())
}

func TestStopFreesThePort(t *testing.T) {
	address, _ := rig.Address(t)
	for range 2 {
		e, err := extend(t, newServer(), "--metrics-address", address)
		require.NoError(t, err)
		status, _ := get(t, address, "/healthz")
		assert.Equal(t, http.StatusOK, status)
		e.stop()
	}
}
