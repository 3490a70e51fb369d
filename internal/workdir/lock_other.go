//go:build !unix

package workdir

import (
	"errors"
	"os"
)

func lockShared(*os.File) error { return nil }

func tryLock(*os.File) error { return errors.ErrUnsupported }

func createLocked(name string) (*os.File, error) { return os.Create(name) }

// isAbandoned cannot tell, and so never lets a directory be deleted.
func isAbandoned(string) bool { return false }
