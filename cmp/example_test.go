package cmp_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"log"
	"os"
	"path"
	"strings"
	"testing/fstest"
	"time"

	"github.com/cmpkit/cmpkit/cmp"
	"github.com/cmpkit/cmpkit/discovery"
	"github.com/cmpkit/cmpkit/params"
)

type greeter struct{ cmp.Base }

func (greeter) Discover() discovery.Matcher { return discovery.FileName("greeting.txt") }

func (greeter) Generate(_ context.Context, req *cmp.Request) (cmp.Manifests, error) {
	text, err := fs.ReadFile(req.Files(), "greeting.txt")
	if err != nil {
		return nil, err
	}
	return cmp.Objects(cmp.Object{
		"apiVersion": "v1",
		"kind":       "ConfigMap",
		"metadata":   cmp.Object{"name": req.App.Name},
		"data":       cmp.Object{"greeting": string(text)},
	})
}

var hello = cmp.Source{
	Repo: fstest.MapFS{"apps/hello/greeting.txt": {Data: []byte("Hello")}, "apps/base/map.yaml": {Data: []byte("kind: ConfigMap")}},
	App:  cmp.App{Name: "hello", Path: "apps/hello"},
}

// show renders the hello app with a plugin.
func show(plugin cmp.Plugin) {
	server := cmp.Server{Plugins: []cmp.Definition{{Name: "example", Plugin: plugin}}}
	manifests, err := server.Render(context.Background(), hello)
	if err != nil {
		log.Fatal(err)
	}
	text, _ := manifests.YAML()
	fmt.Print(string(text))
}

func Example() {
	show(greeter{})
	// Output:
	// apiVersion: v1
	// data:
	//   greeting: Hello
	// kind: ConfigMap
	// metadata:
	//   name: hello
}

func ExampleMain() {
	cmp.Main(cmp.Definition{Name: "greeter", Version: "v1", Plugin: greeter{}})
}

func ExampleExtension() {
	var name string
	cmp.Main(cmp.Extension{
		Flags: func(flags *flag.FlagSet) { flags.StringVar(&name, "name", "greeter", "what to call the plugin") },
		Plugins: func(context.Context) ([]cmp.Definition, error) {
			return []cmp.Definition{{Name: name, Plugin: greeter{}}}, nil
		},
	})
}

// labelled wraps another plugin and edits its result.
type labelled struct{ cmp.Plugin }

func (l labelled) Generate(ctx context.Context, req *cmp.Request) (cmp.Manifests, error) {
	manifests, err := l.Plugin.Generate(ctx, req)
	for _, object := range manifests {
		if metadata, ok := object["metadata"].(cmp.Object); ok {
			metadata["labels"] = map[string]string{"team": "web"}
		}
	}
	return manifests, err
}

func ExamplePlugin_wrapping() {
	show(labelled{greeter{}})
	// Output:
	// apiVersion: v1
	// data:
	//   greeting: Hello
	// kind: ConfigMap
	// metadata:
	//   labels:
	//     team: web
	//   name: hello
}

func ExampleRequest_Repo() {
	show(cmp.GenerateFunc(func(_ context.Context, req *cmp.Request) (cmp.Manifests, error) {
		name := path.Join(req.AppPath(), "../base/map.yaml")
		text, err := fs.ReadFile(req.Repo(), name)
		if err != nil {
			return nil, err
		}
		return cmp.Parse(name, text)
	}))
	// Output: kind: ConfigMap
}

func ExampleRequest_Command() {
	show(cmp.GenerateFunc(func(ctx context.Context, req *cmp.Request) (cmp.Manifests, error) {
		cmd, err := req.Command(ctx, "cat", "../base/map.yaml")
		if err != nil {
			return nil, err
		}
		result, err := cmd.Run(ctx)
		if err != nil {
			return nil, err
		}
		return cmp.Parse("the output of cat", result.Stdout)
	}))
	// Output: kind: ConfigMap
}

type (
	shouter struct{ cmp.Base }
	shout   string
)

func (shouter) Init(_ context.Context, req *cmp.Request) error {
	cmp.SetState(req, shout(strings.ToUpper(req.App.Name)))
	return nil
}

func (shouter) Generate(_ context.Context, req *cmp.Request) (cmp.Manifests, error) {
	loud, _ := cmp.State[shout](req)
	return cmp.Objects(cmp.Object{"kind": "Shout", "text": loud})
}

func ExampleSetState() {
	show(shouter{})
	// Output:
	// kind: Shout
	// text: HELLO
}

type (
	scaler        struct{ cmp.Base }
	scalerOptions struct {
		Replicas int `param:"replicas" default:"2"`
	}
)

func (scaler) Parameters(context.Context, *cmp.Request) ([]params.Announcement, error) {
	return params.Announce[scalerOptions]()
}

func (scaler) Generate(_ context.Context, req *cmp.Request) (cmp.Manifests, error) {
	options, err := params.Decode[scalerOptions](req.Params, req.Env)
	if err != nil {
		return nil, err
	}
	return cmp.Objects(cmp.Object{"kind": "Scale", "replicas": options.Replicas})
}

func ExamplePlugin_parameters() {
	server := cmp.Server{Plugins: []cmp.Definition{{Name: "scaler", Plugin: scaler{}}}}
	announced, _ := server.Announce(context.Background(), hello)
	fmt.Println(announced[0].Name, announced[0].ItemType, announced[0].String)

	larger := hello
	larger.Params = params.Values{params.String("replicas", "5")}
	fmt.Println(server.Render(context.Background(), larger))
	// Output:
	// replicas number 2
	// [map[kind:Scale replicas:5]] <nil>
}

func ExampleParse() {
	fmt.Println(cmp.Parse("app.yaml", []byte("kind: A\n---\nkind: List\nitems: [{kind: B}]")))
	_, err := cmp.Parse("app.yaml", []byte("kind: A\nkind: B"))
	fmt.Println(errors.Is(err, cmp.ErrDropped), err)
	// Output:
	// [map[kind:A] map[kind:B]] <nil>
	// true app.yaml: document 1, line 2: the key "kind" is given twice, and its first value would be silently dropped
}

func ExampleObjects() {
	type namespace struct {
		Kind     string            `json:"kind"`
		Metadata map[string]string `json:"metadata"`
	}
	fmt.Println(cmp.Objects(namespace{"Namespace", map[string]string{"name": "shop"}}))
	// Output: [map[kind:Namespace metadata:map[name:shop]]] <nil>
}

func ExampleServer_Serve() {
	sockets, _ := os.MkdirTemp("", "plugins")
	defer os.RemoveAll(sockets)
	greeting := cmp.Definition{Name: "greeter", Version: "v1", Plugin: greeter{}}
	cmp.RunRole(greeting)

	server := &cmp.Server{Plugins: []cmp.Definition{greeting}, SocketDir: sockets}
	ctx, stop := context.WithCancel(context.Background())
	go func() {
		defer stop()
		for !server.Stats().Ready && ctx.Err() == nil {
			time.Sleep(time.Millisecond)
		}
		fmt.Println(fs.Glob(os.DirFS(sockets), "*"))
	}()
	fmt.Println(server.Serve(ctx))
	// Output:
	// [greeter-v1.auto.sock greeter-v1.sock] <nil>
	// <nil>
}

func ExampleServer_Match() {
	server := cmp.Server{Plugins: []cmp.Definition{{Name: "greeter", Version: "v1", Plugin: greeter{}}}}
	verdicts, _ := server.Match(context.Background(), hello)
	fmt.Println(verdicts[0].Plugin, verdicts[0].Matched, verdicts[0].Reason)
	// Output: greeter-v1 true found greeting.txt
}

func ExampleObserver() {
	server := cmp.Server{
		Plugins: []cmp.Definition{{Name: "greeter", Plugin: greeter{}}},
		Observers: []cmp.Observer{func(ctx context.Context, method string) (context.Context, func(cmp.Report)) {
			return ctx, func(report cmp.Report) { fmt.Println(method, report.Plugin, report.App, report.Outcome) }
		}},
	}
	_, _ = server.Render(context.Background(), hello)
	// Output: generate greeter hello ok
}
