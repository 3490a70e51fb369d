// Package gittest serves git repositories on loopback, for tests.
package gittest

import (
	"encoding/pem"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
)

// The login that repositories below private/ ask for.
const (
	Username = "deploy"
	Password = "correct-horse"
)

// Server is git's own HTTP backend behind TLS.
type Server struct {
	URL string
	Dir string // holds the repositories

	// Fetches counts the conversations that git has opened, and Logins the requests that carried credentials.
	Fetches, Logins atomic.Int32
	// Intercept, if set, sees each request first, and returns true if it has answered.
	Intercept atomic.Pointer[func(http.ResponseWriter, *http.Request) bool]

	t *testing.T
}

// Start starts a server, and sets the environment so that git trusts it and
// ignores this machine's configuration.
func Start(t *testing.T) *Server {
	t.Helper()
	git, err := exec.LookPath("git")
	require.NoError(t, err)
	s := &Server{Dir: t.TempDir(), t: t}
	backend := &cgi.Handler{Path: git, Args: []string{"http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + s.Dir, "GIT_HTTP_EXPORT_ALL=1"}}
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if s.admit(w, r) {
			backend.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(server.Close)
	s.URL = server.URL

	authority := filepath.Join(t.TempDir(), "ca.pem")
	require.NoError(t, os.WriteFile(authority, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600))
	t.Setenv("GIT_SSL_CAINFO", authority)
	t.Setenv("GIT_CONFIG_GLOBAL", os.DevNull)
	t.Setenv("GIT_CONFIG_NOSYSTEM", "1")
	t.Setenv("GIT_ASKPASS", "")
	t.Setenv("no_proxy", "127.0.0.1")
	return s
}

func (s *Server) admit(w http.ResponseWriter, r *http.Request) bool {
	username, password, loggedIn := r.BasicAuth()
	if loggedIn {
		s.Logins.Add(1)
	}
	if intercept := s.Intercept.Load(); intercept != nil && (*intercept)(w, r) {
		return false
	}
	if strings.HasPrefix(r.URL.Path, "/private/") && (username != Username || password != Password) {
		w.Header().Set("WWW-Authenticate", `Basic realm="git"`)
		w.WriteHeader(http.StatusUnauthorized)
		return false
	}
	if strings.HasSuffix(r.URL.Path, "/info/refs") {
		s.Fetches.Add(1)
	}
	return true
}

// Commit adds files to the branch main of a repository such as "acme/libs.git",
// and returns the commit's id. Content of the form "-> target" makes a link.
func (s *Server) Commit(repository string, files map[string]string) string {
	s.t.Helper()
	WriteFiles(s.t, filepath.Join(s.Dir, repository), files)
	s.Git(repository, "init", "--initial-branch=main")
	s.Git(repository, "add", "--all")
	s.Git(repository, "commit", "--message=Change")
	return s.Git(repository, "rev-parse", "HEAD")
}

// Git runs git in a repository and returns its output.
func (s *Server) Git(repository string, args ...string) string {
	s.t.Helper()
	command := exec.CommandContext(s.t.Context(), "git", append([]string{"-c", "user.name=test", "-c", "user.email=test@example.test"}, args...)...)
	command.Dir = filepath.Join(s.Dir, repository)
	output, err := command.CombinedOutput()
	require.NoError(s.t, err, string(output))
	return strings.TrimSpace(string(output))
}

// WriteFiles writes files below dir, with links as for Commit.
func WriteFiles(t *testing.T, dir string, files map[string]string) {
	t.Helper()
	for name, content := range files {
		name = filepath.Join(dir, name)
		require.NoError(t, os.MkdirAll(filepath.Dir(name), 0o700))
		if target, isLink := strings.CutPrefix(content, "-> "); isLink {
			require.NoError(t, os.Symlink(target, name))
		} else {
			require.NoError(t, os.WriteFile(name, []byte(content), 0o600))
		}
	}
}
