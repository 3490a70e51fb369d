package cmp

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"github.com/cmpkit/cmpkit/internal/sandbox"
)

// settlePaths leaves no rule for a path that a confined process of any plugin could
// replace with a link. Rules are made by name for each process, and would follow it.
func settlePaths(plugins []*plugin, private privateDirs) error {
	plugins = slices.DeleteFunc(slices.Clone(plugins), func(p *plugin) bool { return p.confinement == nil })
	writers := make(map[string]string)
	for _, p := range plugins {
		for _, dir := range p.confinement.Worker.Write {
			writers[sandbox.RealPath(dir)] = p.ID()
		}
	}
	writable := slices.Sorted(maps.Keys(writers))
	refuse := func(path string) error {
		dir := sandbox.Replaceable(path, writable)
		return fmt.Errorf("%s may write to %s, and so could replace %s with a link; move one out of the other", writers[dir], dir, path)
	}
	for _, dir := range []string{private.work, private.cache, private.sockets} {
		if dir, _ = filepath.Abs(dir); sandbox.Replaceable(dir, writable) != "" {
			return refuse(dir)
		}
	}
	for _, p := range plugins {
		c := p.confinement
		c.Writable = writable
		policies := []Access{c.Worker}
		for _, part := range partsAccess(p.Plugin) {
			policies = append(policies, c.Commands.plus(part.absolute()))
		}
		for _, access := range policies {
			if path := c.lostPath(access.plus(Access{Read: c.System})); path != "" {
				return fmt.Errorf("the sandbox of %s has a rule for %s, as a grant or a directory of the system or PATH, but %w", p.ID(), path, refuse(path))
			}
		}
		c.Worker, c.Commands, c.System = c.fixed(c.Worker), c.fixed(c.Commands), c.fixed(Access{Read: c.System}).Read
	}
	return nil
}

func (c *confinement) isReplaceable(path string) bool {
	return sandbox.Replaceable(path, c.Writable) != ""
}

// fixed returns a without its replaceable paths.
func (c *confinement) fixed(a Access) Access {
	a.Read, a.Write = slices.DeleteFunc(slices.Clone(a.Read), c.isReplaceable), slices.DeleteFunc(slices.Clone(a.Write), c.isReplaceable)
	return a
}

// lostPath returns a replaceable path of a that no fixed one makes redundant, or nothing.
func (c *confinement) lostPath(a Access) string {
	fixed := c.fixed(a)
	for _, rules := range []struct{ wanted, kept []string }{{a.Write, fixed.Write}, {a.Read, slices.Concat(fixed.Read, fixed.Write)}} {
		for _, path := range rules.wanted {
			if c.isReplaceable(path) && !slices.ContainsFunc(rules.kept, func(above string) bool { return sandbox.Covers(above, path) }) {
				return path
			}
		}
	}
	return ""
}
