package glob

import (
	"context"
	"io/fs"
	"path"
	"strings"
)

type fileName struct {
	climb    string
	elements []string
}

// FileName compiles a discover.fileName, which has the rules of filepath.Glob.
func FileName(pattern string) (Pattern, error) {
	climb, elements := splitClimb(relative(pattern))
	for _, element := range elements {
		if _, err := path.Match(element, ""); err != nil {
			return nil, err
		}
	}
	return fileName{climb, elements}, nil
}

func (p fileName) Find(ctx context.Context, repo fs.FS, appPath string) (string, error) {
	return descend(ctx, repo, path.Join(appPath, p.climb), p.elements)
}

// descend is not fs.Glob, which misses a dangling link, lists every match and
// cannot be cancelled.
func descend(ctx context.Context, repo fs.FS, from string, elements []string) (string, error) {
	if len(elements) == 0 {
		if info, err := lookUp(fs.Lstat, repo, from); info == nil {
			return "", err
		}
		return from, nil
	}
	if !strings.ContainsAny(elements[0], `*?[\`) {
		return descend(ctx, repo, path.Join(from, elements[0]), elements[1:])
	}
	entries, err := list(ctx, repo, from)
	for _, entry := range entries {
		if matches, _ := path.Match(elements[0], entry.Name()); !matches {
			continue
		}
		if found, err := descend(ctx, repo, path.Join(from, entry.Name()), elements[1:]); found != "" || err != nil {
			return found, err
		}
	}
	return "", err
}
