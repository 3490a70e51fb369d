package fetch

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"

	"github.com/cmpkit/cmpkit/cmp"
)

// A Chart names a Helm chart, as a dependency in Chart.yaml does.
type Chart struct {
	// Repository is an https:// or oci:// URL, or @name or alias:name for an entry of
	// repositories.yaml.
	Repository string
	Name       string
	// Version is exact, which pins the chart, or a range. Empty means the newest
	// that is not a pre-release. In a registry it may end in @sha256:DIGEST.
	Version string
}

// A chartSource is one chart in a repository or a registry.
type chartSource interface {
	// key tells it from others in the cache.
	key() string
	versions(ctx context.Context) ([]string, error)
	// archive checks what it downloads against the server's digest.
	archive(ctx context.Context, version string) ([]byte, error)
}

// Chart returns a chart's .tgz archive, checked against the digest in its index or
// manifest. Each version is downloaded once for the tenant, however many requests
// ask at a time. A range is looked up anew on each call.
func (f *Fetcher) Chart(ctx context.Context, req *cmp.Request, chart Chart) (Download, error) {
	download, err := f.chart(ctx, req, chart)
	if err != nil {
		from := chart.Repository
		if strings.Contains(from, "://") {
			from = "its repository"
			if u, err := parseURL(chart.Repository); err == nil {
				from = shown(u)
			}
		}
		return Download{}, fmt.Errorf("fetching chart %s from %s: %w", strings.TrimSpace(chart.Name+" "+chart.Version), from, err)
	}
	return download, nil
}

func (f *Fetcher) chart(ctx context.Context, req *cmp.Request, chart Chart) (Download, error) {
	p, err := f.policy()
	if err != nil {
		return Download{}, err
	}
	source, err := p.chartSource(req, chart)
	if err != nil {
		return Download{}, err
	}
	download := Download{Version: chart.Version, Pinned: isExact(chart.Version)}
	err = p.bounded(ctx, func(ctx context.Context) (err error) {
		if !download.Pinned {
			req.NoReuse("the version of chart " + chart.Name + " is not pinned")
			if download.Version, err = newest(ctx, source, chart.Version); err != nil {
				return err
			}
		}
		download.Data, err = cachedArchive(ctx, req, source, download.Version)
		return err
	})
	return download, err
}

func (p policy) chartSource(req *cmp.Request, chart Chart) (chartSource, error) {
	listed, err := p.repositories()
	if err != nil {
		return nil, err
	}
	c, address := &client{policy: p, repositories: listed.of(req.App.Project)}, chart.Repository
	if name := strings.TrimPrefix(strings.TrimPrefix(address, "@"), "alias:"); name != address {
		at := slices.IndexFunc(c.repositories, func(r *repository) bool { return r.Name == name })
		if at < 0 {
			return nil, fmt.Errorf("the sidecar's repositories.yaml has no repository %q for project %q", name, req.App.Project)
		}
		c.own = c.repositories[at]
		address = c.own.URL
	}
	u, err := parseURL(address)
	switch {
	case err != nil:
		return nil, err
	case u.Scheme == "oci":
		return newRegistry(c, req, u, chart.Name)
	case u.Scheme != "https" && u.Scheme != "http":
		return nil, errors.New("a repository must be an https:// or oci:// URL, or @name")
	case c.own == nil:
		c.own = c.repositories.covering(u)
	}
	return &index{client: c, req: req, url: u, name: chart.Name}, p.allow(u)
}

// isExact is false for 1.2, which Helm takes as 1.2.x.
func isExact(version string) bool {
	_, err := semver.StrictNewVersion(strings.TrimPrefix(version, "v"))
	return err == nil || strings.Contains(version, "@sha256:")
}

func newest(ctx context.Context, source chartSource, wanted string) (string, error) {
	if wanted == "" {
		wanted = "*"
	}
	constraint, err := semver.NewConstraint(wanted)
	if err != nil {
		return "", fmt.Errorf("the version is neither exact nor a range: %w", err)
	}
	versions, err := source.versions(ctx)
	if err != nil {
		return "", err
	}
	var best *semver.Version
	for _, text := range versions {
		if v, err := semver.NewVersion(text); err == nil && constraint.Check(v) && (best == nil || v.GreaterThan(best)) {
			best = v
		}
	}
	if best == nil {
		return "", fmt.Errorf("none of its %d versions matches", len(versions))
	}
	return best.Original(), nil
}

// cachedArchive names the file by its digest, so that a damaged one is noticed.
func cachedArchive(ctx context.Context, req *cmp.Request, source chartSource, version string) (data []byte, err error) {
	read := func(dir string) bool {
		if files, err := os.ReadDir(dir); err == nil && len(files) == 1 {
			if kept, err := os.ReadFile(filepath.Join(dir, files[0].Name())); err == nil && files[0].Name() == digest(kept) {
				data = kept
				return true
			}
		}
		return false
	}
	dir, err := req.Cached(ctx, cmp.CacheEntry{
		Key:   fmt.Sprintf("chart %q %q", source.key(), version),
		Valid: read,
		Fill: func(ctx context.Context, dir string) (err error) {
			if data, err = source.archive(ctx, version); err != nil {
				return err
			}
			if !isChart(data) {
				return errors.New("the download is not a chart's archive")
			}
			return os.WriteFile(filepath.Join(dir, digest(data)), data, 0o600)
		},
	})
	if err == nil && data == nil && !read(dir) {
		return nil, errors.New("the cached archive is damaged")
	}
	return data, err
}

func digest(data []byte) string { return fmt.Sprintf("%x", sha256.Sum256(data)) }

// isChart keeps a login page or a part of a file out of the cache, where an index has no digest.
func isChart(archive []byte) (found bool) {
	// Helm unpacks no more than 100 MiB of contents.
	const maxUnpacked = 200 << 20
	unzipped, err := gzip.NewReader(bytes.NewReader(archive))
	if err != nil {
		return false
	}
	for files := tar.NewReader(io.LimitReader(unzipped, maxUnpacked)); ; {
		header, err := files.Next()
		if err != nil {
			return found && errors.Is(err, io.EOF)
		}
		found = found || path.Base(strings.ReplaceAll(header.Name, `\`, "/")) == "Chart.yaml"
	}
}
