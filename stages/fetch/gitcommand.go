package fetch

import (
	"context"
	"errors"
	"io/fs"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"github.com/cmpkit/cmpkit/cmp"
)

// A git makes one download, with its submodules.
type git struct {
	policy policy
	req    *cmp.Request

	written    int64
	submodules int
}

// newRepository makes a bare repository, with no hooks, for commit IDs like this one.
func (g *git) newRepository(ctx context.Context, commit string) (string, error) {
	dir, err := g.req.TempDir()
	if err != nil {
		return "", err
	}
	args := []string{"init", "--quiet", "--bare", "--template="}
	if len(commit) == 64 {
		args = append(args, "--object-format=sha256")
	}
	_, err = g.run(ctx, dir, args...)
	return dir, err
}

// transfer watches the repository grow, since git has no limit of its own.
func (g *git) transfer(ctx context.Context, bare, address, ref string) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	go func() {
		for tick := time.Tick(50 * time.Millisecond); ctx.Err() == nil; <-tick {
			if diskUsage(bare) > g.policy.MaxSize {
				cancel(g.policy.errTooLarge())
			}
		}
	}()
	_, err := g.run(ctx, bare, "-c", "fetch.unpackLimit=1", "fetch", "--quiet", "--no-tags", "--no-recurse-submodules", "--depth=1", "--", address, ref)
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

func diskUsage(dir string) (total int64) {
	_ = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			if info, err := entry.Info(); err == nil {
				total += info.Size()
			}
		}
		return nil
	})
	return total
}

func (g *git) run(ctx context.Context, bare string, args ...string) (string, error) {
	protocols, settings := "https:ssh", []string{"-c", "gc.auto=0", "-c", "maintenance.auto=false"}
	if g.policy.PlainHTTP {
		protocols += ":http"
	}
	if len(g.policy.Hosts) > 0 {
		// git cannot be told where a redirect may lead.
		settings = append(settings, "-c", "http.followRedirects=false")
	}
	command, err := g.req.CommandIn(ctx, bare, "git", slices.Concat(settings, args)...)
	if err != nil {
		return "", err
	}
	command.Timeout, command.MaxOutput = -1, g.policy.MaxSize
	command.Env = append(command.Env, "GIT_DIR="+bare, "GIT_TERMINAL_PROMPT=0", "GIT_ALLOW_PROTOCOL="+protocols, "GIT_LFS_SKIP_SMUDGE=1")
	result, err := command.Run(ctx)
	if errors.Is(err, exec.ErrNotFound) {
		return "", errors.New("the sidecar's image has no git")
	}
	return string(result.Stdout), err
}
