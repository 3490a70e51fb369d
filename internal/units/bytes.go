// Package units reads and writes quantities as people do.
package units

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
)

// Bytes is a size. It is a flag value that takes 512, 64Mi, 64MiB or 100MB.
type Bytes int64

// Binary multiples.
const (
	KiB = 1 << 10
	MiB = 1 << 20
	GiB = 1 << 30
)

var multiples = map[string]float64{
	"": 1, "k": 1e3, "m": 1e6, "g": 1e9, "t": 1e12, "ki": KiB, "mi": MiB, "gi": GiB, "ti": 1 << 40,
}

func (b Bytes) String() string {
	value, unit := float64(b), "B"
	for _, larger := range []string{"KiB", "MiB", "GiB", "TiB"} {
		if value < 1024 {
			break
		}
		value, unit = value/1024, larger
	}
	return strings.TrimSuffix(strconv.FormatFloat(value, 'f', 1, 64), ".0") + " " + unit
}

// Set reads a size.
func (b *Bytes) Set(text string) error {
	lower := strings.TrimSuffix(strings.ToLower(strings.TrimSpace(text)), "b")
	digits := strings.TrimRight(lower, "kmgti")
	multiple, known := multiples[lower[len(digits):]]
	number, err := strconv.ParseFloat(strings.TrimSpace(digits), 64)
	size := number * multiple
	if err != nil || !known || math.IsNaN(size) || size < 0 || size >= math.MaxInt64 {
		return fmt.Errorf("%q is not a size such as 512MiB or 2GiB", text)
	}
	*b = Bytes(size)
	return nil
}

// Type names the kind of value in a flag's help.
func (*Bytes) Type() string { return "size" }

// Seconds writes a duration to a tenth of a second, or in milliseconds when
// that would say nothing.
func Seconds(d time.Duration) string {
	if d < 100*time.Millisecond {
		return fmt.Sprintf("%dms", d.Milliseconds())
	}
	return fmt.Sprintf("%.1fs", d.Seconds())
}
