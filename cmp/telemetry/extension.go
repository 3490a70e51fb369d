package telemetry

import (
	"context"
	"flag"

	"github.com/cmpkit/cmpkit/cmp"
)

// Extension returns the part of a binary that adds these flags:
//
//	--metrics-address    host:port for /metrics, /healthz and /readyz
//	--otlp-address       host:port of a collector that takes OTLP over gRPC
//	--otlp-insecure      send without TLS (default true)
//	--otlp-headers       key=value,... sent to the collector
//	--otlp-attrs         key:value,... added to the traces' resource
//	--otlp-sample-ratio  share of new traces to keep (default 1)
//
// The --otlp flags are those of Argo CD's own sidecar. Without an address it
// opens no port, starts no goroutine and observes no request.
func Extension() cmp.Extension {
	var (
		address string
		otlp    otlpFlags
	)
	return cmp.Extension{
		Flags: func(flags *flag.FlagSet) {
			flags.StringVar(&address, "metrics-address", "", "`host:port` for /metrics, /healthz and /readyz, such as :8085 (default: off)")
			otlp.declare(flags)
		},
		Start: func(ctx context.Context, server *cmp.Server) (func(context.Context) error, error) {
			stopExport, err := otlp.start(ctx, server)
			if err != nil {
				return nil, err
			}
			stopHTTP, err := startHTTP(ctx, server, address)
			if err != nil {
				stopExport(ctx)
				return nil, err
			}
			return func(ctx context.Context) error {
				stopExport(ctx)
				return stopHTTP()
			}, nil
		},
	}
}
