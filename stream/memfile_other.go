//go:build !linux

package stream

import "os"

// newMemoryFile leaves it to the page cache where there are no memory files.
func newMemoryFile() (*os.File, error) { return newUnnamedFile("") }

// sealed works only on Linux.
func sealed(file *os.File) (*os.File, error) { return file, nil }
