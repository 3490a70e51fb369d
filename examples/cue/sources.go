package cue

import (
	"io/fs"
	"path"
	"strings"
	"sync"

	"cuelang.org/go/mod/module"
)

// The two directories of sources. The repository cannot be the root itself,
// where the loader fails to work out a package's import path.
const (
	repoDir       = "repo"
	dependencyDir = "modules"
)

// sources is all that CUE can read: the repository, and the modules that this
// render has fetched. No path in it leads to another file of the sidecar.
type sources struct {
	mu     sync.Mutex // the loader fetches modules concurrently
	mounts map[string]fs.FS
}

var _ interface {
	fs.ReadDirFS
	fs.StatFS
	fs.GlobFS
} = (*sources)(nil)

func newSources(repo fs.FS) *sources {
	return &sources{mounts: map[string]fs.FS{repoDir: repo}}
}

// mount adds a fetched module and returns its location.
func (s *sources) mount(version module.Version, files fs.FS) module.SourceLoc {
	root := path.Join(dependencyDir, version.String())
	s.mu.Lock()
	defer s.mu.Unlock()
	s.mounts[root] = files
	return module.SourceLoc{FS: mounted{FS: files, root: "/" + root}, Dir: "."}
}

// mounted tells the loader where a module is. The loader looks that "OS" path
// up in sources, like every other.
type mounted struct {
	fs.FS
	root string
}

func (m mounted) OSRoot() string { return m.root }

func (s *sources) locate(name string) (fs.FS, string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for root, files := range s.mounts {
		if name == root {
			return files, "."
		}
		if rest, ok := strings.CutPrefix(name, root+"/"); ok {
			return files, rest
		}
	}
	return nowhere{}, name
}

type nowhere struct{}

func (nowhere) Open(name string) (fs.File, error) {
	return nil, &fs.PathError{Op: "open", Path: name, Err: fs.ErrNotExist}
}

func (s *sources) Open(name string) (fs.File, error) {
	files, rest := s.locate(name)
	switch {
	case !strings.HasPrefix(name, repoDir+"/") || !isText(name):
		return files.Open(rest)
	case strings.HasSuffix(name, "/"+localModuleFile):
		return openLocalModule(files, strings.TrimSuffix(rest, localModuleFile))
	}
	file, err := openText(files, rest)
	if err != nil {
		return nil, err
	}
	return file, nil
}

func (s *sources) Stat(name string) (fs.FileInfo, error) {
	return fs.Stat(s.locate(name))
}

// ReadDir lists CUE files only. The loader reads every JSON, YAML or text file
// that it sees in a package's directory and those above, and uses none of them.
func (s *sources) ReadDir(name string) ([]fs.DirEntry, error) {
	entries, err := fs.ReadDir(s.locate(name))
	var cueFiles []fs.DirEntry
	for _, entry := range entries {
		if isCUEFile(entry) {
			cueFiles = append(cueFiles, entry)
		}
	}
	return cueFiles, err
}

func isCUEFile(entry fs.DirEntry) bool { return path.Ext(entry.Name()) == ".cue" }

// Glob serves @embed, which must see the files that ReadDir leaves out.
func (s *sources) Glob(pattern string) ([]string, error) {
	return fs.Glob(struct{ fs.StatFS }{s}, pattern)
}
