package fetch

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strconv"
	"strings"
)

const (
	// leastFileSize counts a file as a disk does, which bounds their number too.
	leastFileSize = 1 << 10
	maxSubmodules = 100
)

// checkOut fetches a ref, which must be that commit, and writes its files to dir.
func (g *git) checkOut(ctx context.Context, repository Repository, commit, dir string) error {
	bare, err := g.newRepository(ctx, commit)
	if err != nil {
		return err
	}
	if err := g.transfer(ctx, bare, repository.URL, repository.Ref); err != nil {
		return err
	}
	// git has hashed all that it received, so the ID vouches for the files.
	if got, err := g.run(ctx, bare, "rev-parse", "--verify", "FETCH_HEAD^{commit}"); err != nil {
		return err
	} else if got = strings.TrimSpace(got); got != commit {
		return fmt.Errorf("the server sent commit %s in place of %s", got, commit)
	}
	submodules, err := g.survey(ctx, bare, commit)
	if err != nil {
		return err
	}
	if _, err := g.run(ctx, bare, "--work-tree="+dir, "read-tree", "--reset", "-u", commit); err != nil || !repository.Submodules {
		return err
	}
	for _, sub := range submodules {
		if err := g.checkOutSubmodule(ctx, bare, repository.URL, commit, sub, dir); err != nil {
			return fmt.Errorf("submodule %s: %w", sub.path, err)
		}
	}
	return nil
}

type submodule struct{ path, commit string }

// survey applies the size limit before a file is written, since a small pack can hold large ones.
func (g *git) survey(ctx context.Context, bare, commit string) (submodules []submodule, _ error) {
	listing, err := g.run(ctx, bare, "ls-tree", "-r", "-l", "-z", commit)
	if err != nil {
		return nil, err
	}
	for entry := range strings.SplitSeq(listing, "\x00") {
		about, name, _ := strings.Cut(entry, "\t")
		if fields := strings.Fields(about); len(fields) == 4 {
			size, _ := strconv.ParseInt(fields[3], 10, 64)
			if g.written += max(size, leastFileSize); g.written > g.policy.MaxSize {
				return nil, g.policy.errTooLarge()
			}
			if fields[1] == "commit" {
				submodules = append(submodules, submodule{path: name, commit: fields[2]})
			}
		}
	}
	return submodules, nil
}

func (g *git) checkOutSubmodule(ctx context.Context, bare, parentURL, parentCommit string, sub submodule, dir string) error {
	if g.submodules++; g.submodules > maxSubmodules {
		return fmt.Errorf("there are more than %d", maxSubmodules)
	}
	listing, err := g.run(ctx, bare, "config", "--null", "--no-includes", "--list", "--blob", parentCommit+":.gitmodules")
	if err != nil {
		return err
	}
	settings, section := make(map[string]string), ""
	for entry := range strings.SplitSeq(listing, "\x00") {
		key, value, _ := strings.Cut(entry, "\n")
		if settings[key] = value; path.Ext(key) == ".path" && value == sub.path {
			section = strings.TrimSuffix(key, ".path")
		}
	}
	if settings[section+".update"] == "none" {
		return nil
	}
	address := submoduleURL(parentURL, settings[section+".url"])
	u, err := parseGitURL(address)
	if err == nil {
		err = g.policy.allow(u)
	}
	if err != nil {
		return err
	}
	// A tree can be made to have a link of the same name.
	base, err := filepath.EvalSymlinks(dir)
	if err != nil {
		return err
	}
	target := filepath.Join(base, sub.path)
	resolved, _ := filepath.EvalSymlinks(target)
	if entries, err := os.ReadDir(target); err != nil || len(entries) > 0 || resolved != target || !filepath.IsLocal(sub.path) {
		return errors.New("its place is not an empty directory")
	}
	return g.checkOut(ctx, Repository{URL: address, Ref: sub.commit, Submodules: true}, sub.commit, target)
}

// submoduleURL resolves an address that is relative to the parent repository's.
func submoduleURL(parent, address string) string {
	if !strings.HasPrefix(address, "./") && !strings.HasPrefix(address, "../") {
		return address
	}
	if parts := scpStyle.FindStringSubmatch(parent); parts != nil {
		return parts[1] + "@" + parts[2] + ":" + path.Join(parts[3], address)
	}
	u, err := parseURL(parent)
	if err != nil {
		return address
	}
	return u.JoinPath(address).String()
}
