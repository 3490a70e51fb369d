package stream

import (
	"errors"
	"fmt"
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

func newMemoryFile() (*os.File, error) {
	const name = "cmpkit-archive"
	fd, err := unix.MemfdCreate(name, unix.MFD_CLOEXEC|unix.MFD_ALLOW_SEALING)
	if err != nil {
		return nil, os.NewSyscallError("memfd_create", err)
	}
	return os.NewFile(uintptr(fd), name), nil
}

// sealed returns the file in a form that cannot be written to. A memory file is
// sealed for everyone. One on disk is opened again for reading, and loses its write
// permission, so that it cannot be reopened through /proc either.
func sealed(file *os.File) (*os.File, error) {
	const all = unix.F_SEAL_WRITE | unix.F_SEAL_SHRINK | unix.F_SEAL_GROW | unix.F_SEAL_SEAL
	if _, err := unix.FcntlInt(file.Fd(), unix.F_ADD_SEALS, all); err == nil {
		return file, nil
	}
	again, err := os.Open("/proc/self/fd/" + strconv.Itoa(int(file.Fd())))
	if err != nil {
		return file, fmt.Errorf("making the repository's file read-only: %w", err)
	}
	return again, errors.Join(file.Chmod(0), file.Close())
}
