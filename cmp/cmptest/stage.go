package cmptest

import (
	"context"
	"io/fs"

	"github.com/cmpkit/cmpkit/cmp"
)

// Stage returns a plugin for testing a stage alone. It feeds the stage the objects
// in the app's input.yaml, and lets it return none.
func Stage(stage cmp.Stage) cmp.Definition {
	const input = "input.yaml"
	read := func(_ context.Context, req *cmp.Request) (cmp.Manifests, error) {
		text, err := fs.ReadFile(req.Files(), input)
		if err != nil {
			return nil, err
		}
		return cmp.Parse(input, text)
	}
	return cmp.Pipe(cmp.Definition{Name: "test", Plugin: cmp.GenerateFunc(read), AllowEmpty: true}, stage)
}
