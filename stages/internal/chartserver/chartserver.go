// Package chartserver starts chart repositories and OCI registries on loopback, and
// fills them with the helm program. It is for tests.
package chartserver

import (
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/bcrypt"

	"github.com/cmpkit/cmpkit/internal/testing/rig"
)

// Username and Password open a private server.
const (
	Username = "reader"
	Password = "s3cret-word"
)

// Chart returns a chart of one ConfigMap, which shows its version and its value "greeting".
func Chart(name, version string) fstest.MapFS {
	return rig.Files(
		"Chart.yaml", fmt.Sprintf("apiVersion: v2\nname: %s\nversion: %s\n", name, version),
		"values.yaml", "greeting: hello\n",
		"templates/map.yaml", `apiVersion: v1
kind: ConfigMap
metadata: {name: "{{ .Release.Name }}-{{ .Chart.Name }}"}
data: {chart: "{{ .Chart.Name }} {{ .Chart.Version }} {{ .Values.greeting }}"}
`)
}

// Helm runs the helm program in a directory, with its settings in home.
func Helm(t *testing.T, home, dir string, args ...string) {
	t.Helper()
	helm := rig.Command(rig.Program(t, "helm"), []string{
		"HOME=" + home, "HELM_CONFIG_HOME=" + home, "HELM_CACHE_HOME=" + home, "HELM_DATA_HOME=" + home,
	}, args...)
	helm.Dir = dir
	output, err := helm.CombinedOutput()
	require.NoError(t, err, "helm %v: %s", args, output)
}

// Package writes each chart's archive to a new directory.
func Package(t *testing.T, charts ...fs.FS) (dir string) {
	t.Helper()
	dir, args := t.TempDir(), []string{"package"}
	for _, chart := range charts {
		source := t.TempDir()
		require.NoError(t, os.CopyFS(source, chart))
		args = append(args, source)
	}
	Helm(t, t.TempDir(), dir, args...)
	return dir
}

// Certificate writes the certificate and key that all these servers have.
func Certificate(t *testing.T) (certFile, keyFile string) {
	t.Helper()
	server := httptest.NewTLSServer(nil)
	defer server.Close()
	key, err := x509.MarshalPKCS8PrivateKey(server.TLS.Certificates[0].PrivateKey)
	require.NoError(t, err)
	return Write(t, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))),
		Write(t, string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
}

// Write returns the path of a new file.
func Write(t *testing.T, text string) string {
	t.Helper()
	name := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(name, []byte(text), 0o600))
	return name
}

// Options say how a server is reached.
type Options struct{ TLS, Private bool }

// A Repository serves Dir, which has index.yaml and the archives.
type Repository struct {
	*httptest.Server
	Dir      string
	Requests atomic.Int64
}

// StartRepository serves charts until the test ends.
func StartRepository(t *testing.T, options Options, charts ...fs.FS) *Repository {
	t.Helper()
	r := &Repository{Dir: Package(t, charts...)}
	Helm(t, t.TempDir(), r.Dir, "repo", "index", ".")
	r.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		r.Requests.Add(1)
		if username, password, _ := request.BasicAuth(); options.Private && (username != Username || password != Password) {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		http.FileServer(http.Dir(r.Dir)).ServeHTTP(w, request)
	}))
	if options.TLS {
		r.StartTLS()
	} else {
		r.Start()
	}
	t.Cleanup(r.Close)
	return r
}

// A Registry is the CNCF's Distribution, with its storage in Dir.
type Registry struct {
	*rig.Process
	// URL is oci://Host/charts.
	URL, Host, Dir string
	// Config is the registry config that "helm registry login" wrote, if it is private.
	Config string
}

// StartRegistry serves charts until the test ends.
func StartRegistry(t *testing.T, options Options, charts ...fs.FS) *Registry {
	t.Helper()
	host, _ := rig.Address(t)
	r := &Registry{URL: "oci://" + host + "/charts", Host: host, Dir: t.TempDir()}
	config := fmt.Sprintf("version: 0.1\nlog: {level: error}\nstorage: {filesystem: {rootdirectory: %q}}\nhttp:\n  addr: %q\n", r.Dir, host)
	transport := "--plain-http"
	if options.TLS {
		certFile, keyFile := Certificate(t)
		config += fmt.Sprintf("  tls: {certificate: %q, key: %q}\n", certFile, keyFile)
		transport = "--ca-file=" + certFile
	}
	if options.Private {
		hash, err := bcrypt.GenerateFromPassword([]byte(Password), bcrypt.MinCost)
		require.NoError(t, err)
		config += fmt.Sprintf("auth: {htpasswd: {realm: charts, path: %q}}\n", Write(t, Username+":"+string(hash)+"\n"))
	}
	r.Process = rig.Start(t, rig.Command(rig.Program(t, "docker-registry"), nil, "serve", Write(t, config)))
	r.MustListen("tcp", host)

	home, dir := t.TempDir(), Package(t, charts...)
	if options.Private {
		Helm(t, home, dir, "registry", "login", transport, "--username", Username, "--password", Password, host)
		r.Config = filepath.Join(home, "registry", "config.json")
	}
	archives, err := os.ReadDir(dir)
	require.NoError(t, err)
	for _, archive := range archives {
		Helm(t, home, dir, "push", transport, archive.Name(), r.URL)
	}
	return r
}
