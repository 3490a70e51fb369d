package stream

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/cmpkit/cmpkit/internal/share"
	"github.com/cmpkit/cmpkit/internal/units"
)

func init() {
	share.Describe, share.Attach = describe, attach
	share.DiskSize = func(archive fs.FS) int64 {
		const perEntry = 4 * units.KiB
		a := archive.(*Archive)
		return a.contents.stored + perEntry*int64(len(a.index.nodes))
	}
	share.Inspect = func(store any) share.Store { return inspected{store.(*Store)} }
}

type inspected struct{ *Store }

func (s inspected) DropIdle() bool { return s.dropIdle() }

func (s inspected) LeaveHalf() { s.leavesHalf = true }

func (s inspected) Use() (heap, disk int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.indexed + 2*s.building, s.spilled
}

func describe(archive fs.FS) (tree []byte, files []*os.File) {
	a := archive.(*Archive)
	number := func(n int64) { tree = binary.AppendUvarint(tree, uint64(n)) }
	number(a.contents.inMemory)
	lost := fmt.Sprint(a.contents.lost)
	number(int64(len(lost)))
	tree = append(tree, lost...)
	number(int64(len(a.index.nodes)))
	for _, n := range a.index.nodes {
		for _, field := range [...]int64{n.offset - unreadable, n.size, int64(n.parent), int64(n.mode), int64(len(n.name)), int64(len(n.link))} {
			number(field)
		}
		tree = append(append(tree, n.name...), n.link...)
	}
	files = a.contents.files()
	if a.contents.inMemory == 0 && a.contents.memory != nil {
		files = files[1:]
	}
	return tree, files
}

func attach(tree []byte, files []*os.File) (fs.FS, error) {
	text, at, intact := string(tree), 0, true
	number := func() int64 {
		value, size := binary.Uvarint(tree[at:])
		intact = intact && size > 0 && int64(value) >= 0
		at += max(size, 0)
		return int64(value)
	}
	piece := func(length int64) string {
		if intact = intact && length <= int64(len(text)-at); !intact {
			return ""
		}
		at += int(length)
		return text[at-int(length) : at]
	}

	shared := &contents{inMemory: number()}
	shared.lost = errors.New(piece(number()))
	count := number()
	nodes := make([]node, 0, min(max(count, 0), int64(len(tree))))
	for intact && int64(len(nodes)) < count {
		n := node{offset: number() + unreadable, size: number(), parent: int32(number()), mode: fs.FileMode(number())}
		nameLength, linkLength := number(), number()
		n.name, n.link = piece(nameLength), piece(linkLength)
		nodes = append(nodes, n)
	}
	if !intact || len(nodes) == 0 || shared.inMemory > 0 && len(files) == 0 {
		for _, file := range files {
			_ = file.Close()
		}
		return nil, errors.New("the description of the shared archive is incomplete")
	}
	if shared.inMemory > 0 {
		shared.memory, files = files[0], files[1:]
	}
	if len(files) > 0 {
		shared.spill = files[0]
	}
	return &Archive{stored: &stored{index: newIndex(nodes), contents: shared}}, nil
}
