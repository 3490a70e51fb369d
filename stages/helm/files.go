package helm

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"path"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/cmpkit/cmpkit/stages/internal/repofile"
)

// expand replaces globs with their files. A file counts once: where it is first
// named, or else where it is first matched.
func (v valueSources) expand(entries []string, ignoreMissing bool) (files []repofile.Entry, err error) {
	located, named, taken := make([]repofile.Entry, len(entries)), map[repofile.Entry]bool{}, map[repofile.Entry]bool{}
	for at, entry := range entries {
		if located[at], err = v.tree.Locate(v.req, entry, true); err != nil {
			return nil, err
		}
		named[v.target(located[at])] = true
	}
	take := func(file, identity repofile.Entry) {
		if !taken[identity] {
			files, taken[identity] = append(files, file), true
		}
	}
	for at, file := range located {
		if !file.Glob {
			take(file, v.target(file))
			continue
		}
		matches, err := doublestar.Glob(v.tree.FS, file.Name)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", entries[at], err)
		}
		if len(matches) == 0 && !ignoreMissing {
			return nil, fmt.Errorf("%s matches no file", entries[at])
		}
		for _, name := range matches {
			if match := (repofile.Entry{Name: name}); !named[match] {
				take(match, match)
			}
		}
	}
	return files, nil
}

// target follows a link as far as Argo CD does to tell whether two entries are one file.
func (v valueSources) target(file repofile.Entry) repofile.Entry {
	const maxLinks = 10
	for n := 0; n < maxLinks && !file.Remote && !file.Glob; n++ {
		next, err := fs.ReadLink(v.tree.FS, file.Name)
		if err != nil {
			break
		}
		file.Name = path.Join(path.Dir(file.Name), next)
	}
	return file
}

func (v valueSources) read(ctx context.Context, file repofile.Entry) ([]byte, error) {
	if file.Remote {
		download, err := v.fetcher.File(ctx, v.req, file.Name)
		return download.Data, err
	}
	text, err := fs.ReadFile(v.tree.FS, file.Name)
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		err = fmt.Errorf("%s: %w", v.show(file), failure.Err)
	}
	return text, err
}

func (v valueSources) show(file repofile.Entry) string {
	if u, err := url.Parse(file.Name); err == nil && file.Remote {
		return u.Host + u.Path
	}
	return v.tree.Show(file.Name)
}
