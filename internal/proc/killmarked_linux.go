package proc

import (
	"bytes"
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

// KillMarked kills every other process that has the mark, even one that tries to get away.
func KillMarked(mark Mark) {
	killed := map[int]bool{os.Getpid(): true}
	check := func(pid int) {
		// A thread answers for its process too, but only the first has the process's id.
		if markOf(pid) == mark && !killed[pid] && unix.Tgkill(pid, pid, 0) == nil {
			killed[pid] = true
			_ = unix.Kill(pid, unix.SIGKILL)
		}
	}
	for again := mark != 0; again; {
		before := len(killed)
		again = !eachProcess(check) || len(killed) > before
	}
}

// eachProcess visits at least every process, and reports false if it lost track.
//
// One that keeps forking and exiting is never where a listing says. But ids are given
// out in order, and we can try them faster than it can use them, so we catch up.
func eachProcess(visit func(pid int)) bool {
	// A fork that is under way has its id, and is not yet listed.
	const underWay = 64
	first := lastPID()
	for _, pid := range pids() {
		visit(pid)
	}
	for visited := max(0, first-underWay); ; {
		last := lastPID()
		if last <= visited || last < first {
			return last == visited
		}
		for visited < last {
			visited++
			visit(visited)
		}
	}
}

func lastPID() int {
	load, _ := os.ReadFile("/proc/loadavg")
	pid, _ := strconv.Atoi(string(bytes.TrimSpace(load[bytes.LastIndexByte(load, ' ')+1:])))
	return pid
}
