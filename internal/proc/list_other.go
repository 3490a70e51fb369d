//go:build !linux

package proc

// Resident is known only on Linux.
func Resident(int) int64 { return 0 }

// ResidentInSession is known only on Linux.
func ResidentInSession(int) int64 { return 0 }

// Sweep works only on Linux.
func Sweep(string, int) {}

// VolunteerForOOMKill works only on Linux.
func VolunteerForOOMKill() {}
