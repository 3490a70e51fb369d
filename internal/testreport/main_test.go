package main

import (
	"os"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestSkipsAreLoudAndFailuresShown(t *testing.T) {
	module := t.TempDir()
	require.NoError(t, os.CopyFS(module, fstest.MapFS{
		"go.mod": {Data: []byte("module sample\n")},
		"a_test.go": {Data: []byte(`package sample
import "testing"
func TestGood(t *testing.T) { t.Log("chatter") }
func TestSkips(t *testing.T) { t.Skip("missing program: helm") }
func TestBad(t *testing.T) { t.Error("the cause") }
`)},
	}))
	var out strings.Builder
	r := report{out: &out}
	require.Error(t, r.test(module))
	require.NoError(t, r.summarise(false))
	assert.Regexp(t, `(?s)the cause.*SKIPPED.*TestSkips.*missing program: helm.*\n1 passed, 1 failed, 1 skipped\n$`, out.String())
	assert.NotContains(t, out.String(), "chatter")
	assert.Error(t, r.summarise(true))
}
