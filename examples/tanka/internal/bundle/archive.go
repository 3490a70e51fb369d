package bundle

import (
	"archive/zip"
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"hash"
	"io"
	"io/fs"
	"path"
	"strings"

	"github.com/cmpkit/cmpkit/examples/tanka/internal/tree"
)

// unpack returns one directory of an uncompressed zip archive, and jb's sum of it.
func unpack(archive []byte, subdir string) (*tree.Node, string, error) {
	reader, err := zip.NewReader(bytes.NewReader(archive), int64(len(archive)))
	if err != nil {
		return nil, "", err
	}
	root := tree.Dir()
	for _, file := range reader.File {
		name := strings.TrimSuffix(file.Name, "/")
		if !fs.ValidPath(name) || name == "." {
			return nil, "", fmt.Errorf("invalid file name %q", file.Name)
		}
		node, err := unpackFile(file, len(archive))
		if err != nil {
			return nil, "", fmt.Errorf("%s: %w", name, err)
		}
		root.Put(name, node)
	}
	dir := root.Get(subdir)
	if dir == nil || !dir.IsDir() {
		return nil, "", fmt.Errorf("subdir %q is not a directory", subdir)
	}
	digest := sha256.New()
	hashFiles(digest, tree.Of(dir), ".")
	return dir, base64.StdEncoding.EncodeToString(digest.Sum(nil)), nil
}

func unpackFile(file *zip.File, archiveSize int) (*tree.Node, error) {
	if file.Mode().IsDir() {
		return tree.Dir(), nil
	}
	if file.UncompressedSize64 > uint64(archiveSize) {
		return nil, zip.ErrFormat
	}
	content, err := file.Open()
	if err != nil {
		return nil, err
	}
	defer content.Close()
	data := make([]byte, file.UncompressedSize64)
	if _, err := io.ReadFull(content, data); err != nil {
		return nil, err
	}
	// The checksum is compared at the end of the stream.
	if _, err := io.Copy(io.Discard, content); err != nil {
		return nil, err
	}
	if file.Mode().Type() == fs.ModeSymlink {
		return tree.Link(string(data)), nil
	}
	return tree.File(data), nil
}

// hashFiles hashes contents depth-first in name order. Like jb, whose sums are
// in the lock files, it stops for good at a link that doesn't lead to a file.
func hashFiles(digest hash.Hash, files *tree.Tree, dir string) (complete bool) {
	entries, err := files.ReadDir(dir)
	if err != nil {
		return false
	}
	for _, entry := range entries {
		name := path.Join(dir, entry.Name)
		if entry.Type.IsDir() {
			if !hashFiles(digest, files, name) {
				return false
			}
			continue
		}
		data, err := files.ReadFile(name)
		if err != nil {
			return false
		}
		digest.Write(data)
	}
	return true
}
