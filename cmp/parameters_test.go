package cmp_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cmpkit/cmpkit/cmp"
	"github.com/cmpkit/cmpkit/cmp/cmptest"
	"github.com/cmpkit/cmpkit/cmp/script"
	"github.com/cmpkit/cmpkit/internal/testing/rig"
	"github.com/cmpkit/cmpkit/params"
)

func TestCommandsGetTheDefaultOfAClearedParameter(t *testing.T) {
	announced, err := params.Announce[struct {
		N    int           `param:"n" default:"3"`
		On   bool          `param:"on" default:"true"`
		Wait time.Duration `param:"wait" default:"5s"`
		Tier string        `param:"tier" default:"dev" enum:"dev,prod"`
		Text string        `param:"text" default:"words"`
	}]()
	require.NoError(t, err)
	source := anyApp
	for _, a := range announced {
		source.Params = append(source.Params, params.String(a.Name, ""))
	}
	native := stub{name: "p", announced: announced, generate: func(ctx context.Context, req *cmp.Request) (cmp.Manifests, error) {
		return cmp.Manifests{{"kind": shell(ctx, req, `printf %s "$PARAM_N,$PARAM_ON,$PARAM_WAIT,$PARAM_TIER,$PARAM_TEXT"`)}}, nil
	}}
	assert.Equal(t, "3,true,5s,dev,", cmptest.New(t, native.define()).Render(source)[0]["kind"])

	stock := scripted(t, script.Options{ApplyDefaults: true}, `  generate: {command: [sh, -c, 'echo "kind: A$PARAM_N"']}
  parameters: {static: [{name: "n", itemType: number, string: "3"}]}`)
	wrapped := cmp.Wrap(stock, func(_ context.Context, req *cmp.Request) (*cmp.Request, error) { return req, nil })
	for _, definition := range []cmp.Definition{stock, wrapped, cmp.Pipe(wrapped, cmp.StageFunc(addOwner))} {
		assert.Equal(t, "A", cmptest.New(t, definition).Render(source)[0]["kind"])
	}
}

// announcingStage has a parameter, and changes nothing.
type announcingStage struct{}

func (announcingStage) Parameters(context.Context, *cmp.Request) ([]params.Announcement, error) {
	return []params.Announcement{{Name: "of-the-stage"}}, nil
}

func (announcingStage) Process(_ context.Context, _ *cmp.Request, in cmp.Manifests) (cmp.Manifests, error) {
	return in, nil
}

func TestAPipedPluginThatAnnouncesNothingMayReadAnyParameter(t *testing.T) {
	source := anyApp
	source.Params = params.Values{params.String("region", "eu")}
	plugin := cmptest.New(t, cmp.Pipe(stub{name: "silent"}.define(), announcingStage{}))
	plugin.Server.StrictParameters = true
	assert.NotEmpty(t, plugin.Render(source))
}

func TestAMisspeltParameter(t *testing.T) {
	announcing := stub{name: "p", announced: []params.Announcement{{Name: "name"}, {Name: "environment"}}}.define()
	source := anyApp
	source.Params = params.Values{params.String("enviroment", "prod")}
	const want = `there is no parameter "enviroment"; the nearest is "environment"`

	s := serve(t, announcing, stub{name: "silent"}.define())
	for _, name := range []string{"silent", "p"} {
		assert.NotContains(t, s.Logged.String(), "no parameter")
		_, err := generate(t.Context(), t, s.SocketDir, name, rig.Pack(t, source))
		require.NoError(t, err)
	}
	assert.Contains(t, s.Logged.String(), `"level":"WARN","msg":"there is no parameter \"enviroment\"; the nearest is \"environment\""`)

	strict := announcing
	strict.StrictParameters = true
	assert.ErrorContains(t, cmptest.New(t, strict).RenderError(source), want)
	stock := scripted(t, script.Options{}, "  generate: {command: [echo]}\n  parameters: {static: [{name: environment}]}")
	for _, definition := range []cmp.Definition{announcing, stock, cmp.Pipe(stock, cmp.StageFunc(addOwner))} {
		plugin := cmptest.New(t, definition)
		plugin.Server.StrictParameters = true
		assert.ErrorContains(t, plugin.RenderError(source), want)
	}
}
