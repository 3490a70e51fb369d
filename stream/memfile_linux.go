package stream

import (
	"os"

	"golang.org/x/sys/unix"
)

func newMemoryFile() (*os.File, error) {
	const name = "cmpkit-archive"
	fd, err := unix.MemfdCreate(name, unix.MFD_CLOEXEC)
	if err != nil {
		return nil, os.NewSyscallError("memfd_create", err)
	}
	return os.NewFile(uintptr(fd), name), nil
}
