package fetch

import (
	stdcmp "cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"regexp"
	"strings"

	"github.com/cmpkit/cmpkit/cmp"
)

// A Repository names one revision of a git repository.
type Repository struct {
	// URL starts with https:// or ssh://, or is user@host:path.
	URL string
	// Ref is a branch, a tag or a whole commit ID. Empty means the default branch.
	Ref string
	// Submodules fetches those too, under the same rules.
	Submodules bool
}

// A Checkout is the files of a commit.
type Checkout struct {
	// Files can be read until the request's context ends. No link leads out of them.
	Files  fs.FS
	Commit string
	// Pinned means that Ref was a commit ID. A tag is not, since it can be moved:
	// for that the fetcher has called [cmp.Request.NoReuse].
	Pinned bool
}

var (
	commitID = regexp.MustCompile(`^([0-9a-f]{40}|[0-9a-f]{64})$`)
	// refName keeps a ref from being read as an option, a refspec or a pattern.
	refName  = regexp.MustCompile(`^[^-+\s:*?\[\\^~][^\s:*?\[\\^~]*$`)
	scpStyle = regexp.MustCompile(`^(\w[\w.-]*)@(\w[\w.-]*):([^-].*)$`)
	// plainGitURL leaves git, curl and ssh no way to find another host than we did.
	plainGitURL = regexp.MustCompile(`^(?:https?://(?:[\w.~%+:=-]+@)?|ssh://(?:\w[\w.-]*@)?)(?:\w[\w.-]*|\[[0-9a-fA-F:]+\])(?::\d+)?/[^@\[\s]*$`)
)

// Git returns a repository's files. It runs git, which gets the app's git credentials
// if the plugin or stage has asked for them.
//
// Each commit is downloaded once for the tenant, however many requests ask at a time.
// A branch or a tag is looked up anew on each call.
func (f *Fetcher) Git(ctx context.Context, req *cmp.Request, repository Repository) (Checkout, error) {
	p, err := f.policy()
	if err != nil {
		return Checkout{}, err
	}
	u, err := parseGitURL(repository.URL)
	if err != nil {
		return Checkout{}, err
	}
	checkout, err := (&git{policy: p, req: req}).get(ctx, u, repository)
	if err != nil {
		return Checkout{}, fmt.Errorf("fetching %s of %s: %w", stdcmp.Or(repository.Ref, "HEAD"), shown(u), err)
	}
	return checkout, nil
}

// parseGitURL returns a URL for the policy to judge. git gets the address as it was written.
func parseGitURL(address string) (*url.URL, error) {
	if parts := scpStyle.FindStringSubmatch(address); parts != nil {
		address = "ssh://" + parts[1] + "@" + parts[2] + "/" + parts[3]
	}
	u, err := parseURL(address)
	// git decodes an SSH URL before it looks for the host.
	if err == nil && defaultPorts[u.Scheme] != "" && (!plainGitURL.MatchString(address) || strings.Contains(u.Path, "@")) {
		return nil, fmt.Errorf("%s is not a plain URL of a repository", shown(u))
	}
	return u, err
}

func (g *git) get(ctx context.Context, u *url.URL, repository Repository) (Checkout, error) {
	if err := g.policy.allow(u); err != nil {
		return Checkout{}, err
	}
	if password, _ := u.User.Password(); password != "" {
		g.req.Mask(password)
	}
	ref := stdcmp.Or(repository.Ref, "HEAD")
	if !refName.MatchString(ref) {
		return Checkout{}, errors.New("that is not a branch, a tag or a commit")
	}
	checkout := Checkout{Commit: ref, Pinned: commitID.MatchString(ref)}
	var dir string
	err := g.policy.bounded(ctx, func(ctx context.Context) (err error) {
		if !checkout.Pinned {
			g.req.NoReuse(ref + " of " + shown(u) + " is not pinned")
			if repository.Ref, checkout.Commit, err = g.lookUp(ctx, repository.URL, ref); err != nil {
				return err
			}
		}
		dir, err = g.req.Cached(ctx, cmp.CacheEntry{
			// The hosts decide which submodules may be fetched.
			Key:  fmt.Sprintf("git %q %s %t %q", repository.URL, checkout.Commit, repository.Submodules, g.policy.Hosts),
			Fill: func(ctx context.Context, dir string) error { return g.checkOut(ctx, repository, checkout.Commit, dir) },
		})
		return err
	})
	if err != nil {
		return Checkout{}, err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return Checkout{}, err
	}
	context.AfterFunc(ctx, func() { _ = root.Close() })
	checkout.Files = root.FS()
	return checkout, nil
}

// lookUp returns a ref's full name and its commit. As in git, a tag comes before a branch.
func (g *git) lookUp(ctx context.Context, address, ref string) (name, commit string, _ error) {
	dir, err := g.newRepository(ctx, "")
	if err != nil {
		return "", "", err
	}
	listing, err := g.run(ctx, dir, "ls-remote", "--", address, ref, ref+"^{}")
	if err != nil {
		return "", "", err
	}
	commits := make(map[string]string)
	for line := range strings.Lines(listing) {
		id, name, _ := strings.Cut(strings.TrimSpace(line), "\t")
		commits[name] = id
	}
	for _, prefix := range []string{"", "refs/", "refs/tags/", "refs/heads/"} {
		if id := stdcmp.Or(commits[prefix+ref+"^{}"], commits[prefix+ref]); commitID.MatchString(id) {
			return prefix + ref, id, nil
		}
	}
	return "", "", errors.New("the repository has no such branch or tag; a commit ID must be written in full")
}
