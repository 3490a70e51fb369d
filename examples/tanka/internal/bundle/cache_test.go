package bundle

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func entryNames(t *testing.T, store cache) []string {
	t.Helper()
	entries, err := os.ReadDir(store.entries())
	require.NoError(t, err)
	var names []string
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

func TestCacheEvictsLeastRecentlyUsed(t *testing.T) {
	store := cache{dir: t.TempDir(), maxBytes: 30}
	for i, key := range []string{"a", "b", "c"} {
		require.NoError(t, store.write(t.Context(), key, make([]byte, 10)))
		written := time.Unix(int64(i+1), 0)
		require.NoError(t, os.Chtimes(filepath.Join(store.entries(), key), written, written))
	}
	assert.Equal(t, []string{"a", "b", "c"}, entryNames(t, store), "the bound itself fits")

	_, err := store.read("a")
	require.NoError(t, err)
	require.NoError(t, store.write(t.Context(), "d", make([]byte, 10)))
	assert.Equal(t, []string{"a", "c", "d"}, entryNames(t, store))

	require.ErrorContains(t, store.write(t.Context(), "e", make([]byte, 31)), "exceed")
	assert.Equal(t, []string{"a", "c", "d"}, entryNames(t, store))
}

func TestWaitingForADownloadEndsWithTheContext(t *testing.T) {
	store := cache{dir: t.TempDir()}
	unlock, err := store.lockDownload(t.Context(), "key")
	require.NoError(t, err)
	defer unlock()

	ctx, cancel := context.WithTimeout(t.Context(), 3*lockRetry)
	defer cancel()
	_, err = store.lockDownload(ctx, "key")
	assert.ErrorIs(t, err, context.DeadlineExceeded)
}

const writerDirVariable = "TANKA_TEST_WRITER_DIR"

// The test runs itself as the writer, and kills it until one kill lands inside a write.
func TestCacheSurvivesAKillMidWrite(t *testing.T) {
	content := bytes.Repeat([]byte("x"), 16<<20)
	store := cache{dir: os.Getenv(writerDirVariable), maxBytes: 64 << 20}
	if store.dir != "" {
		unlock, err := store.lockDownload(t.Context(), "key")
		require.NoError(t, err)
		defer unlock()
		for {
			require.NoError(t, store.write(t.Context(), "key", content))
			fmt.Println("written")
		}
	}

	store.dir = t.TempDir()
	for attempt := 0; ; attempt++ {
		require.Less(t, attempt, 100, "no kill landed inside a write")
		killWhileWriting(t, store)
		stored, err := store.read("key")
		require.NoError(t, err)
		require.Equal(t, len(content), len(stored), "an entry is whole or absent")
		if len(entryNames(t, store)) > 1 {
			break
		}
	}

	unlock, err := store.lockDownload(t.Context(), "key")
	require.NoError(t, err)
	defer unlock()
	require.NoError(t, store.write(t.Context(), "next", []byte("x")))
	assert.Equal(t, []string{"key", "next"}, entryNames(t, store), "the unfinished file is gone")
}

func killWhileWriting(t *testing.T, store cache) {
	t.Helper()
	writer := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	writer.Env = append(os.Environ(), writerDirVariable+"="+store.dir)
	output, err := writer.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, writer.Start())
	line, err := bufio.NewReader(output).ReadString('\n')
	require.NoError(t, err)
	require.Equal(t, "written\n", line)
	require.Eventually(t, func() bool {
		_, err := os.Stat(filepath.Join(store.entries(), "incoming"))
		return err == nil
	}, time.Minute, time.Millisecond)
	require.NoError(t, writer.Process.Kill())
	require.ErrorContains(t, writer.Wait(), "killed")
}
