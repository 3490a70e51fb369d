package kustomize

import (
	"context"
	"errors"
	"fmt"

	"github.com/cmpkit/cmpkit/stages/fetch"
)

// maxDownloads bounds the remote bases, URLs and charts of one build.
const maxDownloads = 200

// admit counts a download that is about to start.
func (b *build) admit() error {
	if b.downloads++; b.downloads > maxDownloads {
		return fmt.Errorf("the kustomization needs more than %d downloads", maxDownloads)
	}
	return nil
}

// remote fetches a URL among the resources. An HTTP one may be a file or a
// repository, and only trying can tell.
func (s *scope) remote(ctx context.Context, ref string) (_ place, isDir bool, _ error) {
	base, isGit := parseGitURL(ref)
	var gitErr, fileErr error
	if isGit && base.certain {
		var root place
		if root, gitErr = s.clone(ctx, base); gitErr == nil {
			return base.within(root)
		}
	}
	if isHTTP(ref) {
		var file place
		if file, fileErr = s.download(ctx, ref); fileErr == nil {
			if _, err := resources.SliceFromBytes(s.added[file.abs()]); err == nil || !isGit {
				return file, false, nil
			}
			fileErr = fmt.Errorf("%s does not hold Kubernetes objects", redacted(ref))
		}
	}
	if isGit && !base.certain {
		var root place
		if root, gitErr = s.clone(ctx, base); gitErr == nil {
			return base.within(root)
		}
		return place{}, false, errors.Join(fileErr, gitErr)
	}
	return place{}, false, errors.Join(gitErr, fileErr)
}

func (u gitURL) within(root place) (_ place, isDir bool, _ error) {
	dir, isDir, err := root.resolve(u.dir)
	if err == nil && !isDir {
		err = errors.New("a remote base must be a directory")
	}
	if err != nil {
		err = fmt.Errorf("%s: %w", root.join(u.dir), err)
	}
	return dir, isDir, err
}

func (b *build) clone(ctx context.Context, base gitURL) (place, error) {
	repository := fetch.Repository{URL: base.repository, Ref: base.ref, Submodules: base.submodules}
	if root, cloned := b.clones[repository]; cloned {
		return root, nil
	}
	if err := b.admit(); err != nil {
		return place{}, err
	}
	checkout, err := b.fetcher.Git(ctx, b.req, repository)
	if err != nil {
		return place{}, err
	}
	b.clones[repository] = b.mount(tree{files: checkout.Files, url: redacted(base.repository), ref: base.ref})
	return b.clones[repository], nil
}

// download puts a URL's content beside the kustomization.
func (s *scope) download(ctx context.Context, ref string) (place, error) {
	if err := s.admit(); err != nil {
		return place{}, err
	}
	file, err := s.fetcher.File(ctx, s.req, ref)
	if err != nil {
		return place{}, err
	}
	return s.add(s.dir, redacted(ref), file.Data), nil
}
