package stream

import (
	"errors"
	"os"
	"runtime"
)

// Windows cannot remove a file while it is open.
const removeOnClose = runtime.GOOS == "windows"

// newUnnamedFile returns a file that vanishes with the process.
func newUnnamedFile(dir string) (*os.File, error) {
	file, err := os.CreateTemp(dir, "cmpkit-spill-")
	if err != nil || removeOnClose {
		return file, err
	}
	if err := os.Remove(file.Name()); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

func closeUnnamedFile(file *os.File) {
	_ = file.Close()
	if removeOnClose {
		_ = os.Remove(file.Name())
	}
}
