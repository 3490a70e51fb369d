package kustomize

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/kyaml/filesys"
)

const (
	treePrefix = "/.cmpkit-tree-"
	filePrefix = ".cmpkit-file-"
	// maxLinks is Linux's bound on the links in one path.
	maxLinks = 40
)

var errOutside = errors.New("it is outside the repository")

// A tree is a repository as Kustomize sees it: the app's, or a remote base's.
type tree struct {
	root  string
	files fs.FS
	// url and ref are empty for the app's repository. Of that, Argo CD may have sent
	// only the directory sent.
	url, ref, sent string
}

func (t *tree) errOutside() error {
	if t.sent == "" {
		return errOutside
	}
	return fmt.Errorf("it is outside %s, which is all that Argo CD sent; add it to the manifest-generate-paths annotation", t.sent)
}

// A place is a path within a tree, with no link in it.
type place struct {
	*tree
	name string
}

// abs is what Kustomize calls the place.
func (p place) abs() string { return path.Join(p.root, p.name) }

// String is what a user calls it.
func (p place) String() string {
	if p.url == "" {
		return path.Join(p.sent, p.name)
	}
	return p.url + "//" + p.name
}

func (p place) join(name string) place { return place{p.tree, path.Join(p.name, name)} }

func (p place) parent() place { return p.join("..") }

// resolve follows a relative path and its links, which must stay in the tree.
func (p place) resolve(ref string) (_ place, isDir bool, _ error) {
	if path.IsAbs(ref) {
		return p, false, errOutside
	}
	done, rest, links := ".", strings.Split(path.Join(p.name, ref), "/"), 0
	for isDir = true; len(rest) > 0; {
		next := path.Join(done, rest[0])
		if rest = rest[1:]; !fs.ValidPath(next) {
			return p, false, p.errOutside()
		}
		if next == done {
			continue
		}
		if p.files == nil {
			return p, false, fs.ErrNotExist
		}
		info, err := fs.Lstat(p.files, next)
		if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
			err = pathErr.Err
		}
		if err != nil {
			return p, false, err
		}
		if info.Mode().Type() != fs.ModeSymlink {
			done, isDir = next, info.IsDir()
			continue
		}
		target, err := fs.ReadLink(p.files, next)
		switch links++; {
		case err != nil:
			return p, false, err
		case path.IsAbs(target):
			return p, false, errOutside
		case links > maxLinks:
			return p, false, errors.New("its links go round in a circle")
		}
		rest = append(strings.Split(target, "/"), rest...)
	}
	return place{p.tree, done}, isDir, nil
}

func relative(from, to string) string {
	name, _ := filepath.Rel(from, to)
	return filepath.ToSlash(name)
}

// reference is relative, spelt so that Kustomize cannot take it for a URL.
func reference(from, to string) string { return asPath(relative(from, to)) }

func asPath(name string) string {
	if mayBeRemote(name) {
		return "./" + name
	}
	return name
}

func isKustomization(name string) bool {
	return slices.Contains(konfig.RecognizedKustomizationFileNames(), path.Base(name))
}

// mounts is all the file system that Kustomize gets: trees side by side, and files
// added in memory. The only kustomizations in it are the added ones, which have been
// checked, so Kustomize cannot come upon a URL.
type mounts struct {
	// A build calls only the two methods below. Any other would panic, and fail it.
	filesys.FileSystem

	trees []*tree
	added map[string][]byte
	// labels say what each numbered file stands for.
	labels []string
}

func (m *mounts) mount(t tree) place {
	t.root = treePrefix + strconv.Itoa(len(m.trees))
	m.trees = append(m.trees, &t)
	return place{&t, "."}
}

// add puts a file in a directory, under a name that the repository does not use.
func (m *mounts) add(dir place, label string, content []byte) place {
	file := dir.join(filePrefix + strconv.Itoa(len(m.labels)))
	m.added[file.abs()], m.labels = content, append(m.labels, label)
	return file
}

func (m *mounts) find(abs string) (_ place, isDir bool, _ error) {
	number, name, _ := strings.Cut(strings.TrimPrefix(abs, treePrefix), "/")
	at, err := strconv.Atoi(number)
	if err != nil || at < 0 || at >= len(m.trees) {
		return place{}, false, errOutside
	}
	if _, added := m.added[abs]; added {
		return place{m.trees[at], name}, false, nil
	}
	found, isDir, err := place{m.trees[at], "."}.resolve(name)
	if err == nil && !isDir && isKustomization(name) {
		err = fs.ErrNotExist
	}
	if err != nil {
		err = fmt.Errorf("%s: %w", abs, err)
	}
	return found, isDir, err
}

func (m *mounts) CleanedAbs(abs string) (filesys.ConfirmedDir, string, error) {
	found, isDir, err := m.find(abs)
	switch {
	case err != nil:
		return "", "", err
	case isDir:
		return filesys.ConfirmedDir(found.abs()), "", nil
	default:
		return filesys.ConfirmedDir(found.parent().abs()), path.Base(found.name), nil
	}
}

func (m *mounts) ReadFile(abs string) ([]byte, error) {
	if content, added := m.added[abs]; added {
		return content, nil
	}
	found, _, err := m.find(abs)
	if err != nil {
		return nil, err
	}
	return fs.ReadFile(found.files, found.name)
}

var mountedName = regexp.MustCompile(`[^\s'"=\[]*\.cmpkit-file-(\d+)|(?:\.\./)*/?\.cmpkit-tree-(\d+)(/?)`)

// unmount puts the user's names for files in the place of Kustomize's.
func (m *mounts) unmount(text string) string {
	return mountedName.ReplaceAllStringFunc(text, func(name string) string {
		parts := mountedName.FindStringSubmatch(name)
		if at, err := strconv.Atoi(parts[1]); err == nil && at < len(m.labels) {
			return m.labels[at]
		}
		at, err := strconv.Atoi(parts[2])
		switch {
		case err != nil || at >= len(m.trees):
			return name
		case parts[3] == "":
			return place{m.trees[at], "."}.String()
		default:
			return strings.TrimSuffix(place{m.trees[at], "_"}.String(), "_")
		}
	})
}
