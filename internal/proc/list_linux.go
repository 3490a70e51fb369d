package proc

import (
	"bytes"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

type process struct {
	pid      int
	zombie   bool
	resident int64
}

func pids() []int {
	dir, err := os.Open("/proc")
	if err != nil {
		return nil
	}
	defer dir.Close()
	names, _ := dir.Readdirnames(-1)
	var all []int
	for _, name := range names {
		if pid, err := strconv.Atoi(name); err == nil {
			all = append(all, pid)
		}
	}
	return all
}

func read(pid int, file string) []byte {
	content, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/" + file)
	return content
}

func inspect(pid int) (process, bool) {
	stat := read(pid, "stat")
	// The program's name comes first, in parentheses, and may hold anything.
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	if len(fields) < 22 {
		return process{}, false
	}
	p := process{pid: pid, zombie: fields[0] == "Z" || fields[0] == "X"}
	pages, _ := strconv.ParseInt(fields[21], 10, 64)
	p.resident = pages * int64(os.Getpagesize())
	return p, true
}

// living lists the processes that pass a cheap test on their id.
func living(wanted func(pid int) bool) []process {
	var all []process
	for _, pid := range pids() {
		if !wanted(pid) {
			continue
		}
		if p, found := inspect(pid); found && !p.zombie {
			all = append(all, p)
		}
	}
	return all
}

// hasLivingMember overlooks zombies, which wait for a parent that is not us.
func hasLivingMember(group int) bool {
	return len(living(func(pid int) bool {
		its, err := syscall.Getpgid(pid)
		return err == nil && its == group
	})) > 0
}

func sessionOf(pid int) int {
	session, _, _ := syscall.RawSyscall(syscall.SYS_GETSID, uintptr(pid), 0, 0)
	return int(session)
}

// Resident returns the resident bytes of a process, or zero if it is gone.
func Resident(pid int) int64 {
	p, _ := inspect(pid)
	return p.resident
}

// ResidentInSession returns the resident bytes of what a session's leader has
// started, without the leader's own.
func ResidentInSession(leader int) int64 {
	var total int64
	for _, p := range living(func(pid int) bool { return pid != leader && sessionOf(pid) == leader }) {
		total += p.resident
	}
	return total
}

// Sweep kills every other process that carries the marker, a NAME=value that
// we put in its ancestor's environment, or that is in the given session. So it
// finds daemons, which leave their process group. A session of zero is none.
func Sweep(marker string, session int) {
	self := os.Getpid()
	ours := func(pid int) bool {
		if pid == self {
			return false
		}
		if session != 0 && sessionOf(pid) == session {
			return true
		}
		environ := read(pid, "environ")
		return bytes.Contains(environ, []byte(marker)) && slices.Contains(strings.Split(string(environ), "\x00"), marker)
	}
	// A process can fork between the listing and the signal.
	for range 100 {
		left := living(ours)
		if len(left) == 0 {
			return
		}
		for _, p := range left {
			_ = syscall.Kill(p.pid, syscall.SIGKILL)
		}
		time.Sleep(2 * time.Millisecond)
	}
}

// VolunteerForOOMKill makes this process the kernel's first choice when memory
// runs out, where the kernel takes one process and not the whole container.
func VolunteerForOOMKill() { _ = os.WriteFile("/proc/self/oom_score_adj", []byte("1000"), 0) }

func dieWithParent(attr *syscall.SysProcAttr) { attr.Pdeathsig = syscall.SIGKILL }
