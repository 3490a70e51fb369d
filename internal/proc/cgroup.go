package proc

import (
	"io/fs"
	"os"
	"path"
	"strconv"
	"strings"
	"sync"
)

// MemoryLimit returns the container's memory limit in bytes, or zero.
var MemoryLimit = sync.OnceValue(func() int64 { return memoryLimit(os.DirFS("/")) })

// memoryLimit takes the lowest limit of our control group and those above it.
func memoryLimit(root fs.FS) int64 {
	// Version 1 writes "no limit" as a number near 2^63.
	const unlimited = 1 << 60
	lowest := int64(unlimited)
	groups, _ := fs.ReadFile(root, "proc/self/cgroup")
	for line := range strings.Lines(string(groups)) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
		if len(fields) != 3 || fields[1] != "" && fields[1] != "memory" {
			continue
		}
		mount, file := "sys/fs/cgroup", "memory.max"
		if fields[1] == "memory" {
			mount, file = "sys/fs/cgroup/memory", "memory.limit_in_bytes"
		}
		for group := path.Join("/", fields[2]); ; group = path.Dir(group) {
			text, _ := fs.ReadFile(root, path.Join(mount, group, file))
			if limit, err := strconv.ParseInt(strings.TrimSpace(string(text)), 10, 64); err == nil && limit > 0 {
				lowest = min(lowest, limit)
			}
			if group == "/" {
				break
			}
		}
	}
	if lowest == unlimited {
		return 0
	}
	return lowest
}
