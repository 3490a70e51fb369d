//go:build unix

package workdir

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
	"testing/fstest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestOnlyOurOwnLeftoversAreDeleted(t *testing.T) {
	base := t.TempDir()
	require.NoError(t, os.CopyFS(base, fstest.MapFS{"_cmp_server/x": {}, "notes.txt": {}, prefix + "lookalike/x": {}, "other/" + lockName: {}}))
	require.NoError(t, os.Symlink("other", filepath.Join(base, prefix+"link")))
	living, killed := New(base), New(base)
	defer living.Close()
	livingPath, err := living.Path()
	require.NoError(t, err)
	killedPath, err := killed.Path()
	require.NoError(t, err)
	require.NoError(t, killed.lock.Close())

	require.NoError(t, New(base).RemoveLeftovers())
	assert.NoDirExists(t, killedPath)
	assert.DirExists(t, livingPath)
	left, err := os.ReadDir(base)
	require.NoError(t, err)
	assert.Len(t, left, 6)
}

func TestADeletedDirectoryIsMadeAgain(t *testing.T) {
	dir := New(filepath.Join(t.TempDir(), "not", "there"))
	first, err := dir.Path()
	require.NoError(t, err)
	require.NoError(t, os.RemoveAll(first))
	second, err := dir.Path()
	require.NoError(t, err)
	assert.DirExists(t, second)
	require.NoError(t, dir.Close())
	assert.NoDirExists(t, second)
}

func TestTrimDropsTheLongestUnusedScopesThatNobodyHolds(t *testing.T) {
	cache := Cache(t.TempDir())
	foreign := filepath.Join(string(cache), "not ours")
	require.NoError(t, os.CopyFS(foreign, fstest.MapFS{"big": {Data: make([]byte, 1<<20)}}))
	scopes := make(map[string]*os.File)
	for age, name := range []string{"new", "old", "held"} {
		scope, err := cache.Open([]string{name})
		require.NoError(t, err)
		defer scope.Close()
		require.NoError(t, os.WriteFile(filepath.Join(scope.Name(), "data"), make([]byte, 100<<10), 0o600))
		require.NoError(t, os.Chtimes(scope.Name(), time.Time{}, time.Now().Add(-time.Duration(age)*time.Hour)))
		scopes[name] = scope
	}
	require.NoError(t, errors.Join(scopes["new"].Close(), scopes["old"].Close()))

	require.NoError(t, cache.Trim(t.Context(), 250<<10))
	assert.NoDirExists(t, scopes["old"].Name())
	for _, kept := range []string{scopes["new"].Name(), scopes["held"].Name(), foreign} {
		assert.DirExists(t, kept)
	}
	left, err := os.ReadDir(string(cache))
	require.NoError(t, err)
	assert.Len(t, left, 3)
}
