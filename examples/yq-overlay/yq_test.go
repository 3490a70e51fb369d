package yqoverlay_test

import (
	"os"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/cmpkit/cmpkit/cmp"
	"github.com/cmpkit/cmpkit/internal/testing/rig"
)

const spellings = `
  ints: [0755, 0o17, 089, 0x1F, 0b11, 1_000, +1, -0, 9007199254740993, 18446744073709551615]
  floats: [1.0, 1.10, 1e3, .5, 123456789012345678901234567890]
  bools: [yes, No, on, off, y, n, True, false]
  nulls: [~, null, NULL]
  empty:
  dates: [2001-01-01, 2001-01-01T10:00:00Z]
  quoted: ["0755", '1.10', "yes", 'null', "", '', "<<", " a ", "it's", 'say "hi"', "a\tb\u0085c\u007f"]
  tagged: [!!str 1, !!str yes, !!int "2", !!float 3, !!binary aGk=, !custom text]
  plain:
    - 1:30
    - a#b
    - http://example.com/?a=1,2
    - Grüße 日本 😀
    - two
      lines
  literal: |
    one
      two

  kept: |+
    one

  stripped: |-
    true
  leadingSpace: |2
      indented
    less
  on: a key that YAML 1.1 reads as true
  8080: a number as a key
`

// asText is for comparing as Argo CD does, which does not tell 1.0 from 1.
func asText(t *testing.T, manifests cmp.Manifests) string {
	t.Helper()
	text, err := manifests.YAML()
	require.NoError(t, err)
	return string(text)
}

func TestMatchesYq(t *testing.T) {
	t.Parallel()
	yq := rig.Program(t, "yq")
	cases := map[string]struct{ base, overlay string }{
		"nested mappings":          {"a: {b: {c: 1, d: 2}, e: 3}", "a: {b: {c: 9, f: 8}}\ng: 7"},
		"nulls in the overlay":     {"a: {x: 1}\nb: [1]\nc: text", "a: null\nb: ~\nc:\nd: null"},
		"nulls in the base":        {"a: null\nb:\nc: ~", "a: {x: 1}\nb: [1]\nc: text"},
		"lists":                    {"a: [1, 2, 3]\nb: [{x: 1, z: 2}]\nc: [1]", "a: [9]\nb: [{x: 3}]\nc: []"},
		"empty mappings":           {"a: {x: 1}\nb: text\nc: {}", "a: {}\nb: {}\nc: {x: 1}"},
		"changes of type":          {"a: [1]\nb: {x: 1}\nc: 1\nd: {x: 1}", "a: {x: 1}\nb: [1]\nc: {x: 1}\nd: 1"},
		"several documents":        {"a: 1\n---\nkind: Other\na: {x: 1}\n...\n---\nkind: Third", "a: {z: 2}"},
		"keys that look special":   {"ab: 1\na.b: {x: 1}\n1: one\n\"2\": two", "a*: 2\na.b: {z: 1}\n\"1\": eins\n2: zwei"},
		"merge into an anchor":     {"a: &a {x: 1}\nb: *a", "a: {z: 2}"},
		"replace an anchor":        {"a: &a 1\nb: *a", "a: 2"},
		"mapping over an alias":    {"a: &a {x: 1}\nb: *a", "b: {z: 2}"},
		"alias over a mapping":     {"b: {x: 2}\na: {x: 1}", "a: &o {z: 1}\nb: *o"},
		"one anchor name in both":  {"a: &x 1\nc: 1\nb: *x", "c: &x 2\nd: *x"},
		"merge key in the base":    {"a: &a {x: {p: 1}, w: 1}\nb: {<<: *a, z: 1}", "b: {x: {q: 2}}"},
		"merge key in the overlay": {"b: {x: 2, z: 2}", "a: &o {z: 1}\nb: {<<: *o}"},
		"merge key in both":        {"a: &a {p: 1}\nb: {<<: *a}", "c: &c {q: 1}\nb: {<<: *c}"},
		"list of merge keys":       {"a: &a {p: 1}\nb: &b {p: 2, q: 2}\nc: {<<: [*a, *b]}", "c: {r: 3}"},
		"spellings in the base":    {"data:" + spellings, "a: 1"},
		"spellings in the overlay": {"a: 1", "data:" + spellings},
		"spellings in both":        {"data:" + spellings, "data:" + spellings},
		"bare over quoted": {
			"a: \"x\"\nb: 'x'\nc: \"x\"\nd: \"x\"\ne: |\n  x\nf: !!str x\ng: \"x\"\nh: [\"x\"]",
			"a: yes\nb: off\nc: 2\nd: true\ne: no\nf: yes\ng: null\nh: [yes]",
		},
		"quoted over bare": {"a: 1\nb: yes\nc: null", "a: \"2\"\nb: 'no'\nc: \"null\""},
		"empty overlay":    {"a: 1", "# nothing yet"},
	}
	for name, tc := range cases {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			app := files{"base/a.yaml": "kind: Test\n" + tc.base + "\n", "overlay.yaml": tc.overlay + "\n"}
			command := exec.CommandContext(t.Context(), yq, `. * load("overlay.yaml") | explode(.)`, "base/a.yaml")
			command.Dir = t.TempDir()
			require.NoError(t, os.CopyFS(command.Dir, app.fs()))
			output, err := command.Output()
			require.NoError(t, err)
			want, err := cmp.Parse("yq's output", output)
			require.NoError(t, err)
			require.NotEmpty(t, want)

			got, err := render(t, app.fs())
			require.NoError(t, err)
			require.Equal(t, asText(t, want), asText(t, got), "yq printed:\n%s", output)
		})
	}
}

func TestWithoutOverlayTheBaseIsAsArgoCDReadsIt(t *testing.T) {
	t.Parallel()
	// yq is no guide here: it adds a line to the folded text, and turns the nulls into ''.
	base := "kind: Test\ndata:" + spellings + "  folded: >\n    a\n    b\n\n     c\n  flow: {a: , b}\n" +
		"---\nkind: Other\na: &a {p: 1}\nb: {<<: *a, q: 2}\nc: *a\n"
	want, err := cmp.Parse("base", []byte(base))
	require.NoError(t, err)
	require.Len(t, want, 2)

	got, err := render(t, files{"base/a.yaml": base}.fs())
	require.NoError(t, err)
	require.Equal(t, asText(t, want), asText(t, got))
}
