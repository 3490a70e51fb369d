package telemetry_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"testing/fstest"

	"github.com/prometheus/client_golang/prometheus"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/cmpkit/cmpkit/cmp"
	"github.com/cmpkit/cmpkit/cmp/telemetry"
)

var (
	greeter = cmp.Definition{Name: "greeter", Plugin: cmp.GenerateFunc(func(context.Context, *cmp.Request) (cmp.Manifests, error) {
		return cmp.Objects(cmp.Object{"kind": "ConfigMap"})
	})}
	greeting = cmp.Source{Repo: fstest.MapFS{"greeting.txt": {}}}
)

func ExampleExtension() {
	cmp.Main(greeter, telemetry.Extension())
}

func ExampleRegisterMetrics() {
	server := &cmp.Server{Plugins: []cmp.Definition{greeter}}
	registry := prometheus.NewRegistry()
	if err := telemetry.RegisterMetrics(server, registry); err != nil {
		log.Fatal(err)
	}
	if _, err := server.Render(context.Background(), greeting); err != nil {
		log.Fatal(err)
	}

	families, _ := registry.Gather()
	for _, family := range families {
		if family.GetName() == "cmpkit_request_duration_seconds" {
			fmt.Println(family.GetMetric()[0].GetHistogram().GetSampleCount(), "request")
		}
	}
	// Output: 1 request
}

func ExampleTrace() {
	server := &cmp.Server{Plugins: []cmp.Definition{greeter}}
	spans := tracetest.NewSpanRecorder()
	telemetry.Trace(server, sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans)))
	if _, err := server.Render(context.Background(), greeting); err != nil {
		log.Fatal(err)
	}

	for _, span := range spans.Ended() {
		fmt.Println(span.Name())
	}
	// Output:
	// upload
	// queue
	// parameters
	// init
	// generate
	// cmpkit.generate
}

func ExampleReadiness() {
	server := &cmp.Server{Plugins: []cmp.Definition{greeter}}
	mux := http.NewServeMux()
	mux.Handle("GET /readyz", telemetry.Readiness(server))

	// The server is not serving yet.
	response := httptest.NewRecorder()
	mux.ServeHTTP(response, httptest.NewRequest(http.MethodGet, "/readyz", nil))
	fmt.Println(response.Code)
	// Output: 503
}
