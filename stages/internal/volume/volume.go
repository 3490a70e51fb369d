// Package volume finds the mounted Secret or ConfigMap that a file is in.
package volume

import (
	"os"
	"path/filepath"
)

// Of returns the volume that holds a file, or else the file. A grant in the sandbox
// follows the file and not its name, and the kubelet replaces files.
func Of(file string) string {
	for dir := filepath.Dir(file); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Lstat(filepath.Join(dir, "..data")); err == nil {
			return dir
		}
	}
	return file
}
