package application

import (
	"io/fs"
	"path"
	"strings"
)

// Narrow returns the directory that the repo server uploads for a render, given
// a manifest-generate-paths annotation, and the app's directory within it.
func Narrow(appDir, annotation string) (root, appPath string) {
	if annotation == "" {
		return ".", appDir
	}
	root = appDir
	for entry := range strings.SplitSeq(annotation, ";") {
		if entry = strings.TrimSpace(entry); path.IsAbs(entry) {
			entry = path.Join(".", entry)
		} else {
			entry = path.Join(appDir, entry)
		}
		for root != "." && (!fs.ValidPath(entry) || !Contains(root, entry)) {
			root = path.Dir(root)
		}
	}
	if root == "." {
		return root, appDir
	}
	return root, path.Join(".", strings.TrimPrefix(appDir, root))
}

// Contains reports whether a clean path is a directory or lies below it.
func Contains(dir, name string) bool {
	return dir == "." || name == dir || strings.HasPrefix(name, dir+"/")
}
