// Package telemetry gives a plugin server Prometheus metrics, HTTP health checks
// and OpenTelemetry traces. A binary gets all three with one more part:
//
//	func main() {
//		cmp.Main(cmp.Definition{Name: "greeter", Plugin: greeter{}}, telemetry.Extension())
//	}
//
// They stay off until the operator passes --metrics-address or --otlp-address.
//
// A program that embeds a [cmp.Server] brings its own registry, tracer provider
// and HTTP server, and connects them with [RegisterMetrics], [Trace] and
// [Readiness]. Nothing here uses a global registry, provider or mux.
package telemetry
