package fetch_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/require"

	"github.com/cmpkit/cmpkit/cmp"
	"github.com/cmpkit/cmpkit/stages/fetch"
)

// A sidecar keeps one cache between fetches.
type sidecar struct {
	t       *testing.T
	fetcher *fetch.Fetcher
	cache   string
}

// newSidecar does not read the Helm settings of whoever runs the test.
func newSidecar(t *testing.T, fetcher fetch.Fetcher) sidecar {
	if fetcher.RepositoryConfig == "" {
		fetcher.RepositoryConfig = filepath.Join(t.TempDir(), "absent")
	}
	if fetcher.RegistryConfig == "" {
		fetcher.RegistryConfig = filepath.Join(t.TempDir(), "absent")
	}
	return sidecar{t: t, fetcher: &fetcher, cache: t.TempDir()}
}

func (s sidecar) during(project string, do func(context.Context, *cmp.Request) error) error {
	server := cmp.Server{CacheDir: s.cache, Plugins: []cmp.Definition{{
		Name: "fetch", AllowEmpty: true,
		Plugin: cmp.GenerateFunc(func(ctx context.Context, req *cmp.Request) (cmp.Manifests, error) { return nil, do(ctx, req) }),
	}}}
	_, err := server.Render(s.t.Context(), cmp.Source{
		Repo: fstest.MapFS{"file": {}}, App: cmp.App{Name: "web", Project: project, RepoURL: "https://git.example/apps"},
	})
	return err
}

func (s sidecar) chartFor(project, repository, name, version string) (download fetch.Download, err error) {
	err = s.during(project, func(ctx context.Context, req *cmp.Request) (err error) {
		download, err = s.fetcher.Chart(ctx, req, fetch.Chart{Repository: repository, Name: name, Version: version})
		return err
	})
	return download, err
}

// redis fetches the chart that most tests serve.
func (s sidecar) redis(repository, version string) (fetch.Download, error) {
	return s.chartFor("default", repository, "redis", version)
}

func (s sidecar) file(address string) (download fetch.Download, err error) {
	err = s.during("default", func(ctx context.Context, req *cmp.Request) (err error) {
		download, err = s.fetcher.File(ctx, req, address)
		return err
	})
	return download, err
}

func failure(_ fetch.Download, err error) error { return err }

func serveFunc(t *testing.T, handler http.HandlerFunc) *httptest.Server {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server
}

func hostOf(address string) string { return strings.Split(address, "/")[2] }

func contents(t *testing.T, path ...string) []byte {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(path...))
	require.NoError(t, err)
	return data
}
