// Package lint finds the mistakes in plugin.yaml files that do not stop them
// from loading.
package lint

import (
	"cmp"
	"slices"

	"github.com/cmpkit/cmpkit/cmp/script/internal/config"
)

// Check returns a set's own findings and this package's, in the files' order.
func Check(set *config.Set) []config.Finding {
	findings := slices.Clone(set.Findings)
	for i, plugin := range set.Plugins {
		c := checker{plugin: plugin}
		c.checkCommands()
		c.checkDiscovery(set.Plugins[:i])
		c.checkParameters()
		findings = append(findings, c.findings...)
	}
	slices.SortStableFunc(findings, func(a, b config.Finding) int {
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line))
	})
	return findings
}

type checker struct {
	plugin   *config.Plugin
	findings []config.Finding
}

// report adds a finding whose sentence starts with the field's path.
func (c *checker) report(field, problem, fix string) {
	c.findings = append(c.findings, config.Finding{Position: c.plugin.At(field), Problem: field + " " + problem, Fix: fix})
}
