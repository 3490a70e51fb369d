//go:build !unix

package workdir

import "os"

func createLocked(name string) (*os.File, error) { return os.Create(name) }

// isAbandoned cannot tell, and so never lets a directory be deleted.
func isAbandoned(string) bool { return false }
