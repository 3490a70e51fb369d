package cmptest_test

import (
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"testing"
	"testing/fstest"

	"github.com/cmpkit/cmpkit/cmp"
	"github.com/cmpkit/cmpkit/cmp/cmptest"
)

func Example() {
	asATest(func(t testing.TB) {
		plugin := cmptest.New(t, cmp.Definition{Name: "pass-through", Plugin: passThrough{}})
		app := cmptest.FS(fstest.MapFS{"apps/web/app.yaml": {Data: []byte("kind: ConfigMap")}})
		app.App.Path = "apps/web"

		fmt.Println(plugin.Match(app).Reason)
		fmt.Println(plugin.Announce(app)[0].Name)
		fmt.Println(plugin.Render(app))
	})
	// Output:
	// found app.yaml
	// colour
	// [map[kind:ConfigMap]]
}

func ExampleGolden() {
	asATest(func(t testing.TB) {
		plugin := cmptest.New(t, cmp.Definition{Name: "pass-through", Plugin: passThrough{}})
		cmptest.Golden(t, "testdata/sample.golden.yaml", plugin.Render(cmptest.Dir("testdata/sample")))
	})
	// Output:
}

func ExampleTester_Conform() {
	renders := 0
	counting := cmp.GenerateFunc(func(context.Context, *cmp.Request) (cmp.Manifests, error) {
		renders++
		return cmp.Manifests{{"kind": fmt.Sprint("Render", renders)}}, nil
	})
	asATest(func(t testing.TB) {
		cmptest.New(t, cmp.Definition{Name: "counting", Plugin: counting}).Conform(cmptest.FS(fstest.MapFS{}))
	})
	// Output:
	// the plugin does not conform:
	// on a second render: it gave other objects:
	// --- first
	// +++ again
	// @@ -1 +1 @@
	// -kind: Render1
	// +kind: Render3
}

// asATest stands in for go test, and prints the failures.
func asATest(test func(testing.TB)) {
	t := new(printingTest)
	test(t)
	for _, cleanUp := range slices.Backward(t.cleanUps) {
		cleanUp()
	}
}

type printingTest struct {
	testing.TB
	cleanUps []func()
}

func (*printingTest) Helper()                           {}
func (*printingTest) Context() context.Context          { return context.Background() }
func (*printingTest) Output() io.Writer                 { return io.Discard }
func (*printingTest) Errorf(format string, args ...any) { fmt.Printf(format+"\n", args...) }
func (*printingTest) Fatalf(format string, args ...any) { panic(fmt.Sprintf(format, args...)) }
func (t *printingTest) Cleanup(cleanUp func())          { t.cleanUps = append(t.cleanUps, cleanUp) }

func (t *printingTest) TempDir() string {
	dir, err := os.MkdirTemp("", "example")
	if err != nil {
		panic(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}
