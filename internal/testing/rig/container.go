package rig

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// Unshare returns a command that runs in user and mount namespaces of its own,
// and in any others that the arguments ask for.
func Unshare(t T, args ...string) *exec.Cmd {
	t.Helper()
	program := Program(t, "unshare")
	own := []string{"--map-root-user", "--mount"}
	if output, err := exec.Command(program, append(own, "--pid", "--fork", "--mount-proc", "true")...).CombinedOutput(); err != nil {
		Missing(t, fmt.Sprintf("unshare that may make user namespaces (%s)", output))
	}
	return exec.Command(program, append(own, args...)...)
}

// ImageCommand returns a command that runs a sidecar as a scratch image would: as
// process 1, on a read-only root that holds only the binary and its mounts.
func ImageCommand(t T, binary, socketDir string) *exec.Cmd {
	t.Helper()
	const script = `set -e
		root=$1 sockets=$2 chroot=$3
		mount --bind "$root" "$root"
		mount -o remount,bind,ro "$root"
		mount --bind "$sockets" "$root/home/argocd/cmp-server/plugins"
		mount --bind /dev/null "$root/dev/null"
		mount -t tmpfs tmpfs "$root/tmp"
		mount -t proc proc "$root/proc"
		exec env -i "$chroot" "$root" /sidecar`
	root := Dir(t)
	for _, dir := range []string{"home/argocd/cmp-server/plugins", "tmp", "proc", "dev"} {
		Must(t, os.MkdirAll(filepath.Join(root, dir), 0o755))
	}
	Must(t, os.WriteFile(filepath.Join(root, "dev", "null"), nil, 0o644))
	Must(t, os.Link(binary, filepath.Join(root, "sidecar")))
	chroot := find(t, "chroot", "chroot", "/usr/sbin/chroot")
	return Unshare(t, "--pid", "--kill-child", "sh", "-c", script, "sh", root, socketDir, chroot)
}
