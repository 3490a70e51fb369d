// Package form knows which parameters have no empty value, so that clearing one in
// Argo CD's form means its default. Announcements cannot carry that: programs
// compare them with literals.
package form

import "sync"

// A Field tells an announcement from all that would decode otherwise.
type Field struct{ Name, Tooltip, Default, Variable string }

var neverEmpty sync.Map

// SetNeverEmpty records that a field is an enum, a duration or the like.
func SetNeverEmpty(field Field) { neverEmpty.Store(field, true) }

// IsNeverEmpty reports whether SetNeverEmpty was called for a field.
func IsNeverEmpty(field Field) bool {
	_, found := neverEmpty.Load(field)
	return found
}

// Verbatim is a plugin whose commands get a cleared parameter as it is, as a
// plugin.yaml's do.
type Verbatim interface{ KeepsClearedParameters() }
