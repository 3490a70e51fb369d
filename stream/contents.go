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
	inMemory      int64
	// charged is this archive's share of the store's budget.
	charged int64
}

func (c *contents) charge(n int64) {
	c.store.reserve(n, true)
	c.charged += n
}

func (c *contents) append(p []byte) error {
	if len(p) == 0 {
		return nil
	}
	if c.spill == nil && c.fitsInMemory(int64(len(p))) {
		n, err := c.memory.Write(p)
		c.inMemory += int64(n)
		if err != nil {
			return fmt.Errorf("keeping the repository in memory: %w", err)
		}
		return nil
	}
	if err := c.appendToSpill(p); err != nil {
		return fmt.Errorf("the repository does not fit the memory budget and cannot be written to disk: %w", err)
	}
	return nil
}

func (c *contents) fitsInMemory(n int64) bool {
	if c.memory == nil {
		var err error
		if c.memory, err = newMemoryFile(); err != nil {
			return false
		}
	}
	if !c.store.reserve(n, false) {
		return false
	}
	c.charged += n
	return true
}

func (c *contents) appendToSpill(p []byte) (err error) {
	if c.spill == nil {
		if c.spill, err = newUnnamedFile(c.store.SpillDir); err != nil {
			return err
		}
	}
	_, err = c.spill.Write(p)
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
