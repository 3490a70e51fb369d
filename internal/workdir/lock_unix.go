//go:build unix

package workdir

import (
	"errors"
	"os"
	"syscall"
)

// createLocked locks the file before it has its name, so that no other server
// can take it for abandoned.
func createLocked(name string) (*os.File, error) {
	file, err := os.Create(name + ".new")
	if err != nil {
		return nil, err
	}
	if err = tryLock(file); err == nil {
		err = os.Rename(file.Name(), name)
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

func isAbandoned(lock string) bool {
	file, err := os.Open(lock)
	if err != nil {
		return false
	}
	defer file.Close()
	return tryLock(file) == nil
}

func lockShared(file *os.File) error { return syscall.Flock(int(file.Fd()), syscall.LOCK_SH) }

func tryLock(file *os.File) error {
	return syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
}
