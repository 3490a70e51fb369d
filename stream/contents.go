package stream

import (
	"fmt"
	"io"
	"io/fs"
	"os"
)

// contents are the bytes of an archive's files, end to end. They start in a
// memory file and go on in a disk file once the budget is spent. Being files,
// they cost the garbage collector nothing and can be handed to another process.
type contents struct {
	store         *Store // nil if another process owns the files
	memory, spill *os.File
	// inMemory and onDisk are the bytes admitted to each, and stored those written.
	inMemory, onDisk, stored int64
	// charged is this archive's share of the store's budget, and indexed its index's.
	charged, indexed int64
	// lost says why some files were left out.
	lost error
}

func (c *contents) openMemory() bool {
	if c.memory == nil {
		c.memory, _ = newMemoryFile()
	}
	return c.memory != nil
}

func (c *contents) openSpill() (err error) {
	if c.spill == nil {
		c.spill, err = newUnnamedFile(c.store.SpillDir)
	}
	return err
}

// append stores bytes that have been admitted.
func (c *contents) append(p []byte) error {
	if head := min(int64(len(p)), c.inMemory-c.stored); head > 0 {
		n, err := c.memory.Write(p[:head])
		if c.stored, p = c.stored+int64(n), p[head:]; err != nil {
			return fmt.Errorf("keeping the repository in memory: %w", err)
		}
	}
	if len(p) > 0 {
		n, err := c.spill.Write(p)
		if c.stored += int64(n); err != nil {
			return fmt.Errorf("the repository does not fit the memory budget and cannot be written to disk: %w", err)
		}
	}
	return nil
}

// seal makes the files read-only, since workers are given their descriptors.
func (c *contents) seal() (err error) {
	if c.spill != nil && c.stored <= c.inMemory {
		closeUnnamedFile(c.spill)
		c.spill = nil
	}
	if c.memory != nil {
		c.memory, err = sealed(c.memory)
	}
	if c.spill != nil && err == nil {
		c.spill, err = sealed(c.spill)
	}
	return err
}

func (c *contents) ReadAt(p []byte, offset int64) (n int, err error) {
	if offset < c.inMemory {
		n, err = c.memory.ReadAt(p[:min(int64(len(p)), c.inMemory-offset)], offset)
	}
	if err != nil || n == len(p) {
		return n, err
	}
	if c.spill == nil {
		return n, io.ErrUnexpectedEOF
	}
	more, err := c.spill.ReadAt(p[n:], offset+int64(n)-c.inMemory)
	return n + more, err
}

func (c *contents) files() []*os.File {
	var files []*os.File
	for _, file := range []*os.File{c.memory, c.spill} {
		if file != nil {
			files = append(files, file)
		}
	}
	return files
}

func (c *contents) close() {
	for _, file := range c.files() {
		closeUnnamedFile(file)
	}
}

const (
	plainFileMode             = 0o644
	plainDirMode  fs.FileMode = 0o755
)
