package engine

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cmpkit/cmpkit/internal/units"
)

func TestDefaultsFollowTheContainersMemory(t *testing.T) {
	for limit, want := range map[int64][3]int64{ // archives, workers, each; in MiB
		128:  {32, 1, 64},
		512:  {128, 2, 128},
		1024: {256, 2, 256},
		2048: {256, 4, 256},
	} {
		got, err := Config{Plugins: []*Plugin{{Isolated: true}}}.withDefaults(limit * units.MiB)
		require.NoError(t, err)
		assert.Equal(t, want, [3]int64{got.Memory / units.MiB, int64(got.Workers), got.WorkerMemory / units.MiB}, limit)
	}

	got, err := Config{WorkerMemory: 400 * units.MiB}.withDefaults(units.GiB)
	require.NoError(t, err)
	assert.Equal(t, 1, got.Workers)
}

func TestSettingsThatCannotWorkAreRefused(t *testing.T) {
	_, err := Config{Plugins: []*Plugin{{Isolated: true}}, Workers: 4, WorkerMemory: units.GiB}.withDefaults(4 * units.GiB)
	assert.ErrorContains(t, err, "4 workers of 1 GiB do not fit in the container's 4 GiB")

	_, err = Config{Concurrency: -1}.withDefaults(0)
	assert.ErrorContains(t, err, "negative")

	_, err = New(Config{Plugins: []*Plugin{{Isolated: true}}})
	assert.ErrorContains(t, err, "cmp.RunRole")

	t.Setenv("ARGOCD_GRPC_MAX_SIZE_MB", "lots")
	_, err = Config{}.withDefaults(0)
	assert.ErrorContains(t, err, `ARGOCD_GRPC_MAX_SIZE_MB is "lots"`)
}
