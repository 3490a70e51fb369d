package variables_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cmpkit/cmpkit/cmp"
	"github.com/cmpkit/cmpkit/cmp/cmptest"
	"github.com/cmpkit/cmpkit/params"
	"github.com/cmpkit/cmpkit/stages/directory"
	"github.com/cmpkit/cmpkit/stages/variables"
)

func plugin(stage variables.Stage) cmp.Definition {
	return cmp.Pipe(cmp.Definition{Name: "plain", Plugin: directory.Plugin{}}, stage)
}

// holding is an app with the text in a list, and as a key.
func holding(text, metadata string) cmp.Source {
	source := cmptest.FS(fstest.MapFS{"a.yaml": {Data: fmt.Appendf(nil, "kind: A\nmetadata: {name: a, %s}\nspec: {'${TIER}': [%q]}", metadata, text)}})
	source.Params = params.Values{params.String("substitute-variables", "true")}
	source.Env = map[string]string{
		"TIER": "prod", "EMPTY": "", "COUNT": "3", "YAML": "x\n---\nkind: Secret", "AGAIN": "${TIER}", "ARGOCD_APP_NAME": "forged", "LARGE": strings.Repeat("x", 100_000),
	}
	return source
}

func held(objects cmp.Manifests) any { return objects[0]["spec"].(cmp.Object)["${TIER}"].([]any)[0] }

func TestSubstitutes(t *testing.T) {
	tester := cmptest.New(t, plugin(variables.Stage{}))
	for text, want := range map[string]string{
		"a-${TIER}-${ARGOCD_ENV_TIER}${EMPTY}": "a-prod-prod",
		"${ARGOCD_APP_NAME}":                   "test",
		"${COUNT}":                             "3",
		"${YAML}":                              "x\n---\nkind: Secret",
		"${AGAIN}":                             "${TIER}",
		"${NONE:-a} ${EMPTY:-b} ${TIER:-c}":    "a b prod",
		"${NONE:-}":                            "",
		"${NONE:-${TIER}} ${TIER:-${NONE}}":    "prod prod",
		`${NONE:-{"a": {}}}!`:                  `{"a": {}}!`,
		"$${TIER} $${NONE:-a}":                 "${TIER} ${NONE:-a}",
		"$TIER $(TIER) $$ ${1} ${a.b} ${":      "$TIER $(TIER) $$ ${1} ${a.b} ${",
	} {
		objects := tester.Render(holding(text, ""))
		require.Len(t, objects, 1)
		assert.Equal(t, want, held(objects), text)
	}
}

func TestErrors(t *testing.T) {
	t.Setenv("SIDECARS_OWN", "secret")
	tester := cmptest.New(t, plugin(variables.Stage{}))
	for text, cause := range map[string]string{
		"${NONE}":                       "A a: spec.${TIER}[0]: the variable NONE is not set",
		"${SIDECARS_OWN}":               "SIDECARS_OWN is not set",
		"${NONE:-a":                     "no closing brace",
		strings.Repeat("${LARGE}", 700): "more than 64 MiB",
		strings.Repeat("${NONE:-", 17) + strings.Repeat("}", 17): "nested too deeply",
	} {
		assert.ErrorContains(t, tester.RenderError(holding(text, "")), cause)
	}
}

func TestIsOffUnlessAsked(t *testing.T) {
	unasked, refused := holding("${TIER}", ""), holding("${TIER}", "")
	unasked.Params, refused.Params = nil, params.Values{params.String("substitute-variables", "false")}
	zero, byDefault := cmptest.New(t, plugin(variables.Stage{})), cmptest.New(t, plugin(variables.Stage{Default: true}))
	assert.Equal(t, "${TIER}", held(zero.Render(unasked)))
	assert.Equal(t, "prod", held(byDefault.Render(unasked)))
	assert.Equal(t, "${TIER}", held(byDefault.Render(refused)))
	assert.Equal(t, "${TIER}", held(zero.Render(holding("${TIER}", "annotations: {"+variables.Annotation+": disabled}"))))
}

func ExampleStage() {
	server := cmp.Server{Plugins: []cmp.Definition{cmp.Pipe(cmp.Definition{Name: "plain", Plugin: directory.Plugin{}}, variables.Stage{})}}
	objects, err := server.Render(context.Background(), cmp.Source{
		Repo:   fstest.MapFS{"map.yaml": {Data: []byte("kind: ConfigMap\ndata:\n  host: ${TIER}.${DOMAIN:-example.com}")}},
		Env:    map[string]string{"TIER": "prod"},
		Params: params.Values{params.String("substitute-variables", "true")},
	})
	fmt.Println(objects[0]["data"], err)
	// Output: map[host:prod.example.com] <nil>
}
