package stream

import (
	"archive/tar"
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"

	"github.com/klauspost/compress/gzip"
)

// chunkSize is the repo server's default.
const chunkSize = 1024

// Header is what comes before the archive in an upload.
type Header struct {
	// AppPath is the app's directory within the archive, "." for its root.
	AppPath string
	// Checksum is the SHA-256 of the compressed archive, in lower-case hex.
	Checksum string
	// Size is the length of the compressed archive.
	Size int64
	// Environ holds the request's variables as NAME=value.
	Environ []string
}

// A Sender is the transport of an upload.
type Sender interface {
	SendHeader(Header) error
	SendChunk([]byte) error
}

// Send sends the header, then the archive in chunks as the repo server does.
// [Pack] gives both.
func Send(to Sender, header Header, archive []byte) error {
	if err := to.SendHeader(header); err != nil {
		return fmt.Errorf("sending the header: %w", err)
	}
	for chunk := range slices.Chunk(archive, chunkSize) {
		if err := to.SendChunk(chunk); err != nil {
			return fmt.Errorf("sending the archive: %w", err)
		}
	}
	return nil
}

// Pack archives a repository as the repo server does: directories, files and
// unfollowed links, depth first in name order. It returns a header with the
// checksum and size set, for an app at the root.
//
// An exclusion is a [path.Match] pattern on the whole path, as in Argo CD's
// --plugin-tar-exclude. A directory that matches is left out with its contents.
func Pack(ctx context.Context, repo fs.FS, exclude ...string) (Header, []byte, error) {
	for _, pattern := range exclude {
		if _, err := path.Match(pattern, ""); err != nil {
			return Header{}, nil, fmt.Errorf("exclusion %q: %w", pattern, err)
		}
	}
	var packed bytes.Buffer
	compressor := gzip.NewWriter(&packed)
	archive := tar.NewWriter(compressor)
	err := fs.WalkDir(repo, ".", func(name string, entry fs.DirEntry, err error) error {
		excluded := name != "." && slices.ContainsFunc(exclude, func(pattern string) bool {
			matched, _ := path.Match(pattern, name)
			return matched
		})
		switch {
		case err != nil:
			return err
		case ctx.Err() != nil:
			return ctx.Err()
		case excluded && entry.IsDir():
			return fs.SkipDir
		case excluded:
			return nil
		}
		return packEntry(archive, repo, name, entry)
	})
	if err == nil {
		err = errors.Join(archive.Close(), compressor.Close())
	}
	if err != nil {
		return Header{}, nil, fmt.Errorf("packing the repository: %w", err)
	}
	sum := sha256.Sum256(packed.Bytes())
	return Header{AppPath: ".", Checksum: hex.EncodeToString(sum[:]), Size: int64(packed.Len())}, packed.Bytes(), nil
}

func packEntry(archive *tar.Writer, repo fs.FS, name string, entry fs.DirEntry) error {
	info, err := entry.Info()
	if err != nil {
		return err
	}
	header := &tar.Header{Name: name, Mode: int64(info.Mode().Perm()), ModTime: info.ModTime()}
	switch info.Mode().Type() {
	case fs.ModeDir:
		header.Typeflag = tar.TypeDir
		return archive.WriteHeader(header)
	case fs.ModeSymlink:
		header.Typeflag = tar.TypeSymlink
		if header.Linkname, err = fs.ReadLink(repo, name); err != nil {
			return err
		}
		return archive.WriteHeader(header)
	case 0:
		header.Typeflag, header.Size = tar.TypeReg, info.Size()
		if header.Mode == 0 {
			// An fstest.MapFS file has no mode unless it is given one.
			header.Mode = plainFileMode
		}
		return packFile(archive, repo, header)
	default:
		return nil
	}
}

func packFile(archive *tar.Writer, repo fs.FS, header *tar.Header) error {
	file, err := repo.Open(header.Name)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := archive.WriteHeader(header); err != nil {
		return err
	}
	if _, err := io.CopyN(archive, file, header.Size); err != nil {
		return fmt.Errorf("%s: %w", header.Name, err)
	}
	return nil
}
