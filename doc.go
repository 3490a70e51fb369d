// Package cmpkit is the Go SDK for Argo CD Config Management Plugins. A plugin is
// a Go type, tested without a cluster and shipped as one small static binary
// that an unmodified Argo CD talks to. This package holds only the map:
//
//   - [github.com/cmpkit/cmpkit/cmp]: Plugin, Request, Manifests, Server and Main. Start here.
//   - [github.com/cmpkit/cmpkit/cmp/cmptest]: run a plugin in a test.
//   - [github.com/cmpkit/cmpkit/cmp/objects]: read and edit rendered objects.
//   - [github.com/cmpkit/cmpkit/cmp/script]: a plugin.yaml as a Plugin.
//   - [github.com/cmpkit/cmpkit/cmp/telemetry]: Prometheus and OpenTelemetry, linked only if imported.
//   - [github.com/cmpkit/cmpkit/discovery]: which apps a plugin claims.
//   - [github.com/cmpkit/cmpkit/params]: announce and decode parameters.
//   - [github.com/cmpkit/cmpkit/execx]: run child processes safely.
//   - [github.com/cmpkit/cmpkit/stream]: pack, send and receive the repository.
//
// The last four are each useful alone. Command cmp-server replaces Argo CD's own
// sidecar binary, and command cmpkit is the author's and operator's tool. The module
// github.com/cmpkit/cmpkit/stages has Helm, Kustomize, sops and Vault, to compose.
//
// # Compatibility
//
// A program that compiles today keeps working. Structs may gain fields, so write
// their literals with field names. Interfaces that you implement gain no methods.
// Reports may gain outcomes and phases, and the wording of errors may change.
package cmpkit
