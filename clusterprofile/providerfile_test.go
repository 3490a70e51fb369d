package clusterprofile

import (
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/go-logr/logr"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestProviderFileReloads(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "providers.yaml")
	write := func(text string) { require.NoError(t, os.WriteFile(path, []byte(text), 0o600)) }
	sample := string(readTestdata(t, "providers.yaml"))

	_, err := openProviderFile(path, logr.Discard())
	require.ErrorIs(t, err, fs.ErrNotExist)
	write("providers: 3")
	_, err = openProviderFile(path, logr.Discard())
	require.EqualError(t, err, "providers file "+path+": line 1: providers must be a list")

	write(sample)
	file, err := openProviderFile(path, logr.Discard())
	require.NoError(t, err)
	settle := func() { file.poll(); file.poll() }

	write("providers: []")
	file.poll()
	write(sample)
	settle()
	assert.Empty(t, file.changed, "a state seen only once is not acted on")

	write("providers: [")
	settle()
	assert.Equal(t, sampleProviders, file.providers(), "broken")

	require.NoError(t, os.Remove(path))
	settle()
	assert.Equal(t, sampleProviders, file.providers(), "removed")
	assert.Empty(t, file.changed)

	write("providers: []")
	settle()
	assert.Empty(t, file.providers())
	assert.Len(t, file.changed, 1)

	write(sample)
	settle()
	assert.Equal(t, sampleProviders, file.providers(), "a standby reloads though nobody takes its notices")
}
