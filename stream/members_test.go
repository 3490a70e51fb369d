package stream

import (
	"archive/tar"
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// mixedTar has plain members between those of every other form.
func mixedTar(t testing.TB) []byte {
	var text bytes.Buffer
	to := tar.NewWriter(&text)
	for _, header := range []tar.Header{
		{Name: "plain", Size: 5, Mode: 0o755},
		{Name: "dir/", Typeflag: tar.TypeDir, Size: 9},
		{Name: strings.Repeat("prefix/", 20) + "name", Size: tarBlock},
		{Name: "grüße", Size: 3},
		{Name: strings.Repeat("n", 100)},
		{Name: "link", Typeflag: tar.TypeSymlink, Linkname: "plain"},
		{Name: strings.Repeat("g", 120), Size: 1, Format: tar.FormatGNU},
		{Name: "large owner", Size: 2, Uid: 1 << 30},
		{Name: "after", Size: 600},
		{Name: "pipe", Typeflag: tar.TypeFifo},
		{Name: "last", Size: 1},
	} {
		require.NoError(t, to.WriteHeader(&header))
		if header.Typeflag == 0 {
			_, err := to.Write(bytes.Repeat([]byte(header.Name[:1]), int(header.Size)))
			require.NoError(t, err)
		}
	}
	require.NoError(t, to.Close())
	return text.Bytes()
}

// listing reads every other member's content, so that the rest must be skipped.
func listing(next func() (*tar.Header, io.Reader, error)) (lines []string) {
	for {
		header, content, err := next()
		if err != nil {
			return append(lines, err.Error())
		}
		line := fmt.Sprintf("%q %q %c %o %d", header.Name, header.Linkname, header.Typeflag, header.Mode, header.Size)
		if len(lines)%2 == 0 && header.Typeflag == tar.TypeReg {
			text := make([]byte, min(header.Size, 1<<16))
			if _, err := io.ReadFull(content, text); errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
				return append(lines, "truncated")
			}
			line += string(text)
		}
		lines = append(lines, line)
	}
}

func checkAgainstPackageTar(t *testing.T, text []byte) {
	library := tar.NewReader(bytes.NewReader(text))
	want := listing(func() (*tar.Header, io.Reader, error) {
		header, err := nextMember(library)
		return header, library, err
	})
	ours := members{from: bufio.NewReader(bytes.NewReader(text))}
	require.Equal(t, want, listing(ours.next))
}

// mendChecksums lets a changed header get past the checksum.
func mendChecksums(text []byte) {
	for block := range slices.Chunk(text, tarBlock) {
		if len(block) == tarBlock && bytes.HasPrefix(block[257:], []byte("ustar")) {
			copy(block[148:156], "        ")
			sum := 0
			for _, b := range block {
				sum += int(b)
			}
			copy(block[148:], fmt.Sprintf("%06o\x00", sum))
		}
	}
}

func TestCommonHeadersAreReadDirectly(t *testing.T) {
	text := mixedTar(t)
	for at, name := range map[int]string{0: "plain", 2: "dir/", 3: strings.Repeat("prefix/", 20) + "name"} {
		var header tar.Header
		assert.True(t, readPlainHeader(text[at*tarBlock:][:tarBlock], &header), name)
		assert.Equal(t, name, header.Name)
	}
}

func TestMembersAreThoseThatPackageTarReads(t *testing.T) {
	whole := mixedTar(t)
	for length := 0; length <= len(whole); length += 64 {
		checkAgainstPackageTar(t, whole[:length])
	}
	random := rand.New(rand.NewPCG(5, 5))
	const telling = "\x00 0157 8/xLSt\x80\xff"
	for at := range 4 * tarBlock {
		for _, mend := range []bool{false, true} {
			text := slices.Clone(whole)
			text[at] = telling[random.IntN(len(telling))]
			if mend {
				mendChecksums(text)
			}
			checkAgainstPackageTar(t, text)
		}
	}
}

func FuzzMembers(f *testing.F) {
	f.Add(mixedTar(f))
	f.Fuzz(func(t *testing.T, text []byte) {
		text = slices.Clone(text)
		mendChecksums(text)
		checkAgainstPackageTar(t, text)
	})
}
