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
	pid    int
	zombie bool
	// forked means that it has not called exec since.
	forked            bool
	virtual, resident int64

	name          string
	parent, group int
	started       int64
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
	p.name = string(stat[bytes.IndexByte(stat, '(')+1 : bytes.LastIndexByte(stat, ')')])
	p.parent, _ = strconv.Atoi(fields[1])
	p.group, _ = strconv.Atoi(fields[2])
	const forkNoExec = 0x40 // the kernel's PF_FORKNOEXEC
	flags, _ := strconv.ParseUint(fields[6], 10, 64)
	p.forked = flags&forkNoExec != 0
	p.started, _ = strconv.ParseInt(fields[19], 10, 64)
	p.virtual, _ = strconv.ParseInt(fields[20], 10, 64)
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

func dieWithParent(attr *syscall.SysProcAttr) { attr.Pdeathsig = syscall.SIGKILL }
