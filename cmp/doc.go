// Package cmp is for writing an Argo CD Config Management Plugin in Go. This is
// a whole plugin:
//
//	package main
//
//	import (
//		"context"
//		"io/fs"
//
//		"github.com/cmpkit/cmpkit/cmp"
//		"github.com/cmpkit/cmpkit/discovery"
//	)
//
//	type greeter struct{ cmp.Base }
//
//	func (greeter) Discover() discovery.Matcher { return discovery.FileName("greeting.txt") }
//
//	func (greeter) Generate(_ context.Context, req *cmp.Request) (cmp.Manifests, error) {
//		text, err := fs.ReadFile(req.Files(), "greeting.txt")
//		if err != nil {
//			return nil, err
//		}
//		return cmp.Objects(cmp.Object{
//			"apiVersion": "v1",
//			"kind":       "ConfigMap",
//			"metadata":   cmp.Object{"name": req.App.Name},
//			"data":       cmp.Object{"greeting": string(text)},
//		})
//	}
//
//	func main() { cmp.Main(cmp.Definition{Name: "greeter", Version: "v1", Plugin: greeter{}}) }
//
// With no arguments the binary serves Argo CD's repo server as a sidecar; with
// "render DIR" it prints the manifests. [Main] is a shell over [Server], which
// another program can embed. Package cmptest runs a plugin in a test.
package cmp
