package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"time"

	"github.com/cmpkit/cmpkit/internal/units"
	"github.com/cmpkit/cmpkit/stream"
)

// Config is cmp.Server's part that concerns the pipeline. Its fields are
// documented there.
type Config struct {
	Plugins []*Plugin
	Log     *slog.Logger
	Observe func(ctx context.Context, method Method) (context.Context, func(Report))

	WorkDir, CacheDir string
	Limits            stream.Limits
	Memory, MaxReply  int64
	MaxCache          int64
	Timeout           time.Duration
	Concurrency       int
	Workers           int
	WorkerMemory      int64
	GitHosts          []string
	// HasRoles means that this binary can be started as a worker or as the
	// askpass helper.
	HasRoles bool
}

const (
	defaultMaxCache     = 1 * units.GiB
	defaultWorkerMemory = 1 * units.GiB
	leastWorkerMemory   = 128 * units.MiB
)

// withDefaults fills the zeros. A container's memory goes a quarter to archives,
// half to workers, and the rest to the heap and to commands.
func (c Config) withDefaults(containerMemory int64) (Config, error) {
	if min(c.Limits.MaxPacked, c.Limits.MaxUnpacked, int64(c.Limits.MaxEntries), c.MaxReply, c.MaxCache, int64(c.Timeout),
		int64(c.Concurrency), int64(c.Workers), c.WorkerMemory) < 0 {
		return c, errors.New("a limit, count or timeout is negative; zero means the default")
	}
	if c.Log == nil {
		c.Log = slog.New(slog.DiscardHandler)
	}
	c.WorkDir = cmp.Or(c.WorkDir, os.Getenv("ARGOCD_CMP_WORKDIR"), os.TempDir())
	c.CacheDir = cmp.Or(c.CacheDir, filepath.Join(c.WorkDir, "cmpkit-cache-"+strconv.Itoa(os.Getuid())))
	c.MaxCache = cmp.Or(c.MaxCache, defaultMaxCache)
	// Commands mostly wait, on the network or on each other.
	c.Concurrency = cmp.Or(c.Concurrency, max(16, 4*runtime.GOMAXPROCS(0)))
	if c.MaxReply == 0 {
		text := cmp.Or(os.Getenv("ARGOCD_GRPC_MAX_SIZE_MB"), "100")
		megabytes, err := strconv.ParseInt(text, 10, 32)
		if err != nil || megabytes <= 0 {
			return c, fmt.Errorf("ARGOCD_GRPC_MAX_SIZE_MB is %q, not a positive whole number", text)
		}
		c.MaxReply = megabytes * units.MiB
	}

	workers := int64(max(4, runtime.GOMAXPROCS(0)))
	if containerMemory == 0 {
		c.Workers, c.WorkerMemory = cmp.Or(c.Workers, int(workers)), cmp.Or(c.WorkerMemory, defaultWorkerMemory)
		return c, nil
	}
	c.Memory = cmp.Or(c.Memory, min(stream.DefaultMemory, containerMemory/4))
	share := containerMemory / 2
	// Two workers, if at all possible, so that one bad app cannot hold them all.
	fitting := max(2, share/(2*leastWorkerMemory))
	if c.WorkerMemory != 0 || share < 2*leastWorkerMemory {
		fitting = max(1, share/cmp.Or(c.WorkerMemory, leastWorkerMemory))
	}
	c.Workers = cmp.Or(c.Workers, int(min(workers, fitting)))
	c.WorkerMemory = cmp.Or(c.WorkerMemory, min(defaultWorkerMemory, share/int64(c.Workers)))
	if c.isolates() && int64(c.Workers) > (containerMemory-1)/c.WorkerMemory {
		return c, fmt.Errorf("%d workers of %s do not fit in the container's %s; lower --workers or --worker-memory",
			c.Workers, units.Bytes(c.WorkerMemory), units.Bytes(containerMemory))
	}
	return c, nil
}

func (c Config) isolates() bool {
	return canIsolate && slices.ContainsFunc(c.Plugins, func(p *Plugin) bool { return p.Isolated })
}
