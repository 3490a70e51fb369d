package units_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/cmpkit/cmpkit/internal/units"
)

func TestBytes(t *testing.T) {
	for text, want := range map[string]units.Bytes{"512": 512, "64Mi": 64 << 20, "1.5 GiB": 3 << 29, "100MB": 1e8, "2k": 2000, "0 B": 0} {
		var got units.Bytes
		assert.NoError(t, got.Set(text))
		assert.Equal(t, want, got, text)
	}
	for _, text := range []string{"", "MiB", "-1", "1X", "1ii", "NaN", "1e30"} {
		assert.ErrorContains(t, new(units.Bytes).Set(text), "is not a size", text)
	}
	assert.Equal(t, "1.5 GiB, 1023 B", units.Bytes(3<<29).String()+", "+units.Bytes(1023).String())
}
