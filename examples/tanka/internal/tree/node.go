package tree

import (
	"io/fs"
	"maps"
	"slices"
	"strings"
)

// Node is a file, link or directory held in memory.
type Node struct {
	kind     fs.FileMode
	data     []byte // a file's content or a link's target
	children map[string]*Node
}

// File returns a regular file.
func File(data []byte) *Node { return &Node{data: data} }

// Link returns a symbolic link.
func Link(target string) *Node { return &Node{kind: fs.ModeSymlink, data: []byte(target)} }

// Dir returns an empty directory.
func Dir() *Node { return &Node{kind: fs.ModeDir, children: map[string]*Node{}} }

// Put places child at a path below n. It creates the directories on the way
// and replaces whatever else is there.
func (n *Node) Put(name string, child *Node) {
	first, rest, nested := strings.Cut(name, "/")
	if !nested {
		n.children[first] = child
		return
	}
	if next := n.children[first]; next == nil || !next.kind.IsDir() {
		n.children[first] = Dir()
	}
	n.children[first].Put(rest, child)
}

// Get returns the node at a path below n, or nil. It follows no links.
func (n *Node) Get(name string) *Node {
	if name == "." {
		return n
	}
	for part := range strings.SplitSeq(name, "/") {
		if n = n.children[part]; n == nil {
			return nil
		}
	}
	return n
}

func (n *Node) entries() []Entry {
	entries := make([]Entry, 0, len(n.children))
	for _, name := range slices.Sorted(maps.Keys(n.children)) {
		entries = append(entries, Entry{Name: name, Type: n.children[name].kind})
	}
	return entries
}

// IsDir reports whether n is a directory.
func (n *Node) IsDir() bool { return n.kind.IsDir() }
