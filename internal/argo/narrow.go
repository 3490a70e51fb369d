package argo

import (
	"errors"
	"io/fs"
	"path"
	"strings"
	"syscall"
)

// GeneratePathsAnnotation is an Application's.
const GeneratePathsAnnotation = "argocd.argoproj.io/manifest-generate-paths"

// Argo CD reads a manifest-generate-paths annotation twice, by different rules: to
// narrow an upload, and to decide whether a commit touched an app.

// Narrow returns the directory that the repo server uploads for a render, given
// a manifest-generate-paths annotation, and the app's directory within it.
//
// It keeps the repo server's quirks: spaces are part of an entry, links are followed,
// and once an entry has branched off the app's path, a later ancestor has no effect.
func Narrow(repo fs.FS, appDir, annotation string) (root, appPath string) {
	app := elements(appDir)
	depth, narrowed, branched := len(app), false, false
	for entry := range strings.SplitSeq(annotation, ";") {
		if entry == "" {
			continue
		}
		if !path.IsAbs(entry) {
			entry = path.Join(appDir, entry)
		}
		target, ok := resolve(repo, path.Clean(entry))
		if !ok {
			continue
		}
		narrowed = true
		names, shared := elements(target), 0
		for shared < min(depth, len(names)) && names[shared] == app[shared] {
			shared++
		}
		switch {
		case shared < min(depth, len(names)):
			depth, branched = shared, true
		case !branched:
			depth = shared
		}
	}
	if !narrowed {
		return ".", appDir
	}
	return path.Clean(path.Join(app[:depth]...)), path.Clean(path.Join(app[depth:]...))
}

func elements(name string) []string {
	if name == "." {
		return nil
	}
	return strings.Split(name, "/")
}

// resolve follows the links in a path that need not exist, and that cannot climb above
// the repository's root. It fails where the repo server drops the entry, as on a loop.
func resolve(repo fs.FS, name string) (resolved string, ok bool) {
	const maxLinks = 255
	resolved = "."
	for links := 0; name != ""; {
		var element string
		element, name, _ = strings.Cut(name, "/")
		next := path.Join(".", path.Join("/", resolved, element))
		info, err := fs.Lstat(repo, next)
		switch {
		case errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ENOTDIR), err == nil && info.Mode()&fs.ModeSymlink == 0:
			resolved = next
			continue
		case err != nil:
			return "", false
		}
		target, err := fs.ReadLink(repo, next)
		if links++; err != nil || links > maxLinks {
			return "", false
		}
		if path.IsAbs(target) {
			resolved = "."
		}
		name = target + "/" + name
	}
	return resolved, true
}

// Covers reports whether Argo CD refreshes an app with this manifest-generate-paths
// annotation when a commit changes a file, named from the repository's root.
//
// An entry covers the file that it names, all that lies below it, and the files that
// it matches as a glob, though not what lies below those. Links are not followed. An
// annotation without entries covers everything. Spaces around an entry are dropped, as
// they are from Argo CD 3.4 on.
func Covers(appDir, annotation, file string) bool {
	file = "/" + file
	entries := 0
	for entry := range strings.SplitSeq(annotation, ";") {
		if entry = strings.TrimSpace(entry); entry == "" {
			continue
		}
		entries++
		// An absolute entry is not cleaned, so /a/./b names no file.
		entry, absolute := strings.CutPrefix(entry, "/")
		if !absolute {
			entry = path.Join(appDir, entry)
		}
		entry = "/" + strings.TrimPrefix(entry, "/")
		dir := path.Clean(entry)
		if matched, _ := path.Match(entry, file); matched || entry == file || dir == "/" || strings.HasPrefix(file, dir+"/") {
			return true
		}
	}
	return entries == 0
}

// Contains reports whether a clean path is a directory or lies below it.
func Contains(dir, name string) bool {
	return dir == "." || name == dir || strings.HasPrefix(name, dir+"/")
}
