//go:build !linux

package proc

import "os/exec"

// Resident is known only on Linux.
func Resident(int) int64 { return 0 }

// UsedInSession is known only on Linux.
func UsedInSession(int) int64 { return 0 }

// Sweep works only on Linux.
func Sweep(string, int) {}

// StartMarked marks only on Linux.
func StartMarked(cmd *exec.Cmd, _ Mark) error { return cmd.Start() }

// SetMark works only on Linux.
func SetMark(int, Mark) Mark { return 0 }

// Marked finds nothing but on Linux.
func Marked(func(Mark) bool) []Process { return nil }

// Orphan is known only on Linux.
func (Process) Orphan() bool { return false }

// Private is known only on Linux.
func Private(int) int64 { return 0 }

// CanMark is true only on Linux.
func CanMark() bool { return false }

// KillMarked works only on Linux.
func KillMarked(Mark) {}
