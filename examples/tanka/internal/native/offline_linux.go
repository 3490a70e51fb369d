package native

import (
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

// offline calls start on a thread that cannot open a socket, and nor can any
// process that it starts. It backs up the checks of charts and kustomizations,
// against a release of Helm or Kustomize with a new way to fetch something.
// If the kernel refuses the filter, start is called with the reason.
func offline(start func(unprotected error)) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		// Never unlocked: a filter cannot be lifted, so the thread must end with the goroutine.
		runtime.LockOSThread()
		start(denySockets())
	}()
	<-done
}

func denySockets() error {
	filter := []unix.SockFilter{
		{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS}, // the system call's number
		{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: unix.SYS_SOCKET, Jf: 1},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ERRNO | uint32(unix.EPERM)},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW},
	}
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return err
	}
	_, _, errno := unix.Syscall(unix.SYS_PRCTL, unix.PR_SET_SECCOMP, unix.SECCOMP_MODE_FILTER, uintptr(unsafe.Pointer(&program)))
	if errno != 0 {
		return errno
	}
	return nil
}
