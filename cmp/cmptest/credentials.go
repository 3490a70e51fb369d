package cmptest

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/cmpkit/cmpkit/cmp"
	"github.com/cmpkit/cmpkit/internal/askpass"
)

// WithGitCredentials returns a source whose repository has a user name and password,
// which are given out as the repo server does it: to a plugin that asks, and for the
// host of the source's RepoURL. Git gets them by running the test binary, so call
// [cmp.RunRole] in TestMain.
func WithGitCredentials(t testing.TB, source cmp.Source, username, password string) cmp.Source {
	t.Helper()
	// t.TempDir can be too long for a socket's path.
	dir, err := os.MkdirTemp("", "askpass")
	if err != nil {
		t.Fatalf("serving git credentials: %v", err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	credentials, stop, err := askpass.Serve(filepath.Join(dir, "socket"), username, password)
	if err != nil {
		t.Fatalf("serving git credentials: %v", err)
	}
	t.Cleanup(stop)
	source.Environ = slices.Concat(source.Environ, credentials)
	return source
}
