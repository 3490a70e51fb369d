// Package stages holds plugins and stages to compose with cmp.Pipe, a package for
// each tool. It is a module of its own, since their libraries are large.
package stages
