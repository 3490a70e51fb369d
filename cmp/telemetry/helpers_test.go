package telemetry_test

import (
	"context"
	"errors"
	"flag"
	"io"
	"io/fs"
	"log/slog"
	"net/http"
	"os"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/fstest"
	"time"

	"github.com/go-logr/logr"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/cmpkit/cmpkit/cmp"
	"github.com/cmpkit/cmpkit/cmp/telemetry"
	"github.com/cmpkit/cmpkit/discovery"
	"github.com/cmpkit/cmpkit/internal/argo"
	"github.com/cmpkit/cmpkit/internal/testing/rig"
)

func TestMain(m *testing.M) {
	cmp.RunRole(isolated)
	goleak.VerifyTestMain(m)
}

// obedient does what the app's name says.
type obedient struct {
	cmp.Base
	release <-chan struct{}
}

var isolated = cmp.Definition{Name: "isolated", Plugin: cmp.GenerateFunc(obedient{}.Generate), Isolated: true}

func (obedient) Discover() discovery.Matcher {
	return discovery.Func(func(_ context.Context, app discovery.Input) (discovery.Result, error) {
		text, err := fs.ReadFile(app.Repo, "match")
		return discovery.Result{Matched: string(text) == "yes"}, err
	})
}

func (p obedient) Generate(ctx context.Context, req *cmp.Request) (cmp.Manifests, error) {
	switch req.App.Name {
	case "fail":
		return nil, errors.New("cannot use " + req.Env["TOKEN"])
	case "garble":
		return nil, errors.New("\xff" + strings.Repeat("é", 1<<20))
	case "panic":
		panic("as told")
	case "exit":
		os.Exit(3)
	case "wait":
		<-p.release
	case "extract":
		if _, err := req.Dir(ctx); err != nil {
			return nil, err
		}
	}
	return cmp.Objects(cmp.Object{"kind": "ConfigMap"})
}

func newServer() *cmp.Server {
	return &cmp.Server{Plugins: []cmp.Definition{{Name: "demo", Plugin: obedient{}}}}
}

func pack(t *testing.T, files fs.FS, app string) argo.Packed {
	t.Helper()
	return rig.Pack(t, cmp.Source{
		Repo: files, App: cmp.App{Name: app, Revision: "abc123"}, Env: map[string]string{"TOKEN": "open-sesame"},
	})
}

var matching = fstest.MapFS{"match": {Data: []byte("yes")}}

// An extended server has been through the extension, as in cmp.Main.
type extended struct {
	log  rig.Log
	stop func()
}

func extend(t *testing.T, server *cmp.Server, args ...string) (*extended, error) {
	t.Helper()
	extension, flags := telemetry.Extension(), flag.NewFlagSet("", flag.ContinueOnError)
	extension.Flags(flags)
	require.NoError(t, flags.Parse(args))
	e := new(extended)
	server.Log = logr.FromSlogHandler(slog.NewJSONHandler(&e.log, nil))
	stop, err := extension.Start(t.Context(), server)
	if err != nil {
		return nil, err
	}
	e.stop = sync.OnceFunc(func() {
		ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
		defer cancel()
		assert.NoError(t, stop(ctx))
	})
	t.Cleanup(e.stop)
	return e, nil
}

// serveMetrics returns the HTTP address of a server that is yet to be served.
func serveMetrics(t *testing.T, server *cmp.Server) string {
	t.Helper()
	address, _ := rig.Address(t)
	_, err := extend(t, server, "--metrics-address", address)
	require.NoError(t, err)
	return address
}

func get(t *testing.T, address, path string) (status int, body string) {
	t.Helper()
	client := http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	response, err := client.Get("http://" + address + path)
	require.NoError(t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return response.StatusCode, string(text)
}

// scrape returns each series' value, by its name and labels as they are printed.
func scrape(t *testing.T, address string) map[string]float64 {
	t.Helper()
	status, body := get(t, address, "/metrics")
	require.Equal(t, http.StatusOK, status, body)
	values := make(map[string]float64)
	for line := range strings.Lines(body) {
		if strings.HasPrefix(line, "#") {
			continue
		}
		space := strings.LastIndexByte(line, ' ')
		value, err := strconv.ParseFloat(strings.TrimSpace(line[space:]), 64)
		require.NoError(t, err)
		values[line[:space]] = value
	}
	return values
}
