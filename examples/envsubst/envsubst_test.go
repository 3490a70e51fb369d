package envsubst_test

import (
	"log/slog"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/go-logr/logr"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/cmpkit/cmpkit/cmp"
	"github.com/cmpkit/cmpkit/cmp/cmptest"
	"github.com/cmpkit/cmpkit/examples/envsubst"
	"github.com/cmpkit/cmpkit/internal/testing/rig"
	"github.com/cmpkit/cmpkit/params"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func app(files map[string]string) cmp.Source {
	repo := fstest.MapFS{".envsubst-marker": {}}
	for name, text := range files {
		repo[name] = &fstest.MapFile{Data: []byte(text)}
	}
	return cmptest.FS(repo)
}

func TestSample(t *testing.T) {
	plugin, sample := cmptest.New(t, envsubst.Definition()), cmptest.Dir("sample")
	sample.Env, sample.Params = map[string]string{"TIER": "gold"}, params.Values{params.String("colour", "teal")}
	cmptest.Golden(t, "testdata/sample.golden.yaml", plugin.Render(sample))
	plugin.Conform(sample)
	assert.False(t, plugin.Match(cmptest.Dir("cmd")).Matched)
}

func TestFilesComeInNameOrderAsPeopleSaveThem(t *testing.T) {
	got := cmptest.New(t, envsubst.Definition()).Render(app(map[string]string{
		"b.yaml": "\uFEFF---\r\nkind: B\r\ntext: grüße $ARGOCD_APP_NAME\r\n---\r\n", "a.yaml": "kind: A", "empty.yaml": "# nothing",
		"utf-16.yaml": "\xff\xfek\x00i\x00n\x00d\x00:\x00 \x00U\x00",
		"c.yml":       "kind: C", ".argocd-source.yaml": "plugin: {}", "d.yaml/e.yaml": "kind: E",
	}))
	assert.Equal(t, cmp.Manifests{{"kind": "A"}, {"kind": "B", "text": "grüße test"}, {"kind": "U"}}, got)
}

func TestOnlyListedSidecarVariablesAreSeen(t *testing.T) {
	t.Setenv("ENVSUBST_ALLOW", "REGION, ARGOCD_APP_NAME")
	t.Setenv("REGION", "north")
	t.Setenv("ARGOCD_APP_NAME", "the sidecar's")
	t.Setenv("PRIVATE", "hidden")
	got := cmptest.New(t, envsubst.Definition()).Render(app(map[string]string{"a.yaml": "kind: A\nv: $REGION-$PRIVATE-$ARGOCD_APP_NAME"}))
	assert.Equal(t, "north--test", got[0]["v"])
}

func TestErrorsNameTheFile(t *testing.T) {
	plugin := cmptest.New(t, envsubst.Definition())
	for text, want := range map[string]string{
		"kind: A\nempty: '$ARGOCD_ENV_EMPTY'\nv: ${TIER}": "a.yaml:3: the variable TIER is not set; Argo CD passes the Application's variable as ARGOCD_ENV_TIER",
		"kind: A\n---\nv: a: b":                           "a.yaml: document 2, line 3: not valid YAML",
		"":                                                "no *.yaml file in . holds an object",
		"kind: A\nv: " + strings.Repeat("$PARAM_BIG", 400): "a.yaml: the app's text is larger than 32 MiB",
	} {
		source := app(map[string]string{"a.yaml": text})
		source.Env = map[string]string{"TIER": "x", "EMPTY": ""}
		source.Params = params.Values{params.String("strict", "true"), params.String("big", strings.Repeat("x", 100_000))}
		assert.ErrorContains(t, plugin.RenderError(source), want)
	}
}

func TestRandomTextIsExpandedAsGNUDoes(t *testing.T) {
	pieces := []string{"$", "$", "${", "}", "{", "PARAM_A", "PARAM_B", "_", "1", "x", ":-", " ", `\`, "é"}
	random := rand.New(rand.NewPCG(5, 6))
	text := "kind: A\nlines:\n"
	for range 3000 {
		text += "- '"
		for range random.IntN(8) {
			text += pieces[random.IntN(len(pieces))]
		}
		text += "'\n"
	}
	for _, only := range [][]string{nil, {"$PARAM_A ${x}"}} {
		gnu := rig.Command(rig.Program(t, "envsubst"), nil, only...)
		gnu.Env, gnu.Stdin = []string{"PARAM_A=$PARAM_B", "PARAM_B=b"}, strings.NewReader(text)
		expanded, err := gnu.Output()
		require.NoError(t, err)
		want, err := cmp.Parse("GNU", expanded)
		require.NoError(t, err)

		source := app(map[string]string{"a.yaml": text})
		source.Params = params.Values{params.String("a", "$PARAM_B"), params.String("b", "b"), params.Array("variables", only...)}
		assert.Equal(t, want, cmptest.New(t, envsubst.Definition()).Render(source), only)
	}
}

func TestVariablesKeepsOtherText(t *testing.T) {
	plugin := cmptest.New(t, envsubst.Definition())
	source := app(map[string]string{"a.yaml": "apiVersion: v1\nkind: A\nv: $ARGOCD_APP_NAME $http_host ${uri} $http_host."})
	var log rig.Log
	plugin.Server.Log = logr.FromSlogHandler(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelWarn}))

	source.Params = params.Values{params.Array("variables", "ARGOCD_APP_NAME", ""), params.String("strict", "true")}
	assert.Equal(t, "test $http_host ${uri} $http_host.", plugin.Render(source)[0]["v"])
	assert.Empty(t, log.String())

	source.Params = nil
	assert.Equal(t, "test   .", plugin.Render(source)[0]["v"])
	assert.Contains(t, log.String(), `names="http_host uri"`)

	source.Params = params.Values{params.Array("variables", "app-name")}
	assert.ErrorContains(t, plugin.RenderError(source), `parameter variables: "app-name" is not a variable's name`)
}

func TestAnyParameterIsAVariable(t *testing.T) {
	plugin, source := cmptest.New(t, envsubst.Definition()), app(map[string]string{"a.yaml": "kind: $PARAM_COLOUR $PARAM_VARIABLES"})
	plugin.Server.StrictParameters, source.Params = true, params.Values{params.String("colour", "teal"), params.String("variables", "a-b")}
	assert.Equal(t, "teal a-b", plugin.Render(source)[0]["kind"])
}
