package proc

import (
	"os"
	"regexp"
	"strconv"
	"strings"
)

// Resident returns the resident bytes of a process, or zero if it is gone.
func Resident(pid int) int64 {
	p, _ := inspect(pid)
	return p.resident
}

// Private returns the resident bytes of a process, without those of files.
func Private(pid int) int64 {
	fields := strings.Fields(string(read(pid, "statm")))
	if len(fields) < 3 {
		return 0
	}
	resident, _ := strconv.ParseInt(fields[1], 10, 64)
	shared, _ := strconv.ParseInt(fields[2], 10, 64)
	return (resident - shared) * int64(os.Getpagesize())
}

var notInFiles = regexp.MustCompile(`(?m)^Rss(?:Anon|Shmem):\s*(\d+) kB$`)

// UsedInSession returns the bytes in use by what a session's leader has started,
// without the leader's own. Files' pages are left out: a launcher or an askpass
// helper runs the leader's binary, and shares them with it.
func UsedInSession(leader int) int64 {
	var total int64
	for _, p := range living(func(pid int) bool { return pid != leader && sessionOf(pid) == leader }) {
		if p.borrowsMemory() {
			continue
		}
		for _, match := range notInFiles.FindAllSubmatch(read(p.pid, "status"), -1) {
			kibibytes, _ := strconv.ParseInt(string(match[1]), 10, 64)
			total += kibibytes << 10
		}
	}
	return total
}

// borrowsMemory reports whether p is between vfork and exec, when the kernel shows
// its parent's memory as its own.
func (p process) borrowsMemory() bool {
	if !p.forked {
		return false
	}
	// The parent's other threads go on allocating between the two readings.
	const drift = 1 << 20
	parent, _ := inspect(p.parent)
	return p.virtual == parent.virtual && max(p.resident-parent.resident, parent.resident-p.resident) < drift
}
