package discovery_test

import (
	"bytes"
	"context"
	"fmt"
	"io/fs"
	"testing/fstest"

	"github.com/cmpkit/cmpkit/discovery"
)

var chart = discovery.Input{AppPath: "web", Repo: fstest.MapFS{
	"web/Chart.yaml":            {Data: []byte("apiVersion: v2")},
	"web/env/secrets.prod.yaml": {},
}}

func Example() {
	matcher := discovery.All(
		discovery.Any(discovery.FileName("Chart.yaml"), discovery.FileName("helmfile.yaml")),
		discovery.Glob("**/secrets.*.yaml"),
		discovery.Not(discovery.FileName(".plain")),
	)
	result, _ := matcher.Match(context.Background(), chart)
	fmt.Println(result.Matched, result.Reason)
	// Output: true found Chart.yaml; env/secrets.prod.yaml matches **/secrets.*.yaml; found no .plain
}

func ExampleFunc() {
	isV2 := discovery.Func(func(_ context.Context, app discovery.Input) (discovery.Result, error) {
		text, err := fs.ReadFile(app.Files(), "Chart.yaml")
		if bytes.Contains(text, []byte("apiVersion: v2")) {
			return discovery.Result{Matched: true, Reason: "the chart is v2"}, nil
		}
		return discovery.Result{Reason: "the chart is not v2"}, err
	})
	// All settles an app with no chart as a "no", whatever isV2 would say.
	fmt.Println(discovery.All(discovery.FileName("Chart.yaml"), isV2).Match(context.Background(), chart))
	// Output: {true found Chart.yaml; the chart is v2} <nil>
}
