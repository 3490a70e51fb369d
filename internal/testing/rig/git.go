package rig

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// Git runs git in a directory, unaffected by the user's settings.
func Git(t T, dir string, args ...string) string {
	t.Helper()
	cmd := Command(Program(t, "git"), []string{
		"GIT_CONFIG_GLOBAL=" + os.DevNull, "GIT_CONFIG_NOSYSTEM=1",
		"GIT_AUTHOR_NAME=test", "GIT_AUTHOR_EMAIL=test@example.com", "GIT_COMMITTER_NAME=test", "GIT_COMMITTER_EMAIL=test@example.com",
	}, append([]string{"-c", "gc.auto=0", "-c", "maintenance.auto=false"}, args...)...)
	cmd.Dir = dir
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("git %v: %v\n%s", args, err, output)
	}
	return strings.TrimSpace(string(output))
}

// A Repo is a local git repository with one commit on main.
type Repo struct {
	Dir, URL, Revision string
}

// NewRepo commits the files.
func NewRepo(t T, files fs.FS) Repo {
	t.Helper()
	dir := Dir(t)
	Must(t, os.CopyFS(dir, files))
	return Commit(t, dir)
}

// Commit makes a directory a repository, if it is not one, and commits all of it.
func Commit(t T, dir string) Repo {
	t.Helper()
	Git(t, dir, "init", "--quiet", "--initial-branch=main")
	Git(t, dir, "add", "--all", "--force")
	Git(t, dir, "commit", "--quiet", "--allow-empty", "--message=test")
	return Repo{Dir: dir, URL: "file://" + dir, Revision: Git(t, dir, "rev-parse", "HEAD")}
}

// WriteFiles writes files below dir. Content of the form "-> target" makes a link.
func WriteFiles(t T, dir string, files map[string]string) {
	t.Helper()
	for name, content := range files {
		name = filepath.Join(dir, name)
		Must(t, os.MkdirAll(filepath.Dir(name), 0o755))
		if target, isLink := strings.CutPrefix(content, "-> "); isLink {
			Must(t, os.Symlink(target, name))
		} else {
			Must(t, os.WriteFile(name, []byte(content), 0o644))
		}
	}
}
