// Package sandbox confines commands and workers with Landlock and seccomp. Neither
// needs root, a capability or a namespace. docs/sandbox.md has the threat model.
package sandbox

import (
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// A Starter starts a command, as its Start method does.
type Starter func(*exec.Cmd) error

// A Policy is all that a confined process may use.
type Policy struct {
	// Kernel says which means to use. What it lacks is not enforced.
	Kernel Kernel
	// Read and Write are files and directories. Links in them are followed, so none
	// may be a path that a confined process could have replaced.
	Read, Write []string
	// Network allows IP. Ports allows TCP to those ports, and name resolution.
	Network bool
	Ports   []int
	// Offline denies every socket, whatever else is allowed.
	Offline bool
}

// system is what any program may need. /etc, /proc and /dev also hold secrets and
// other processes' arguments, so of those it has only parts.
var system = strings.Fields(`
	/bin /sbin /usr /lib /lib32 /lib64 /libx32 /nix/store
	/etc/ld.so.cache /etc/ld.so.preload /etc/ld-musl-x86_64.path /etc/ld-musl-aarch64.path
	/etc/passwd /etc/group /etc/localtime /etc/timezone /etc/os-release /etc/mime.types /etc/locale.alias
	/etc/nsswitch.conf /etc/hosts /etc/resolv.conf /etc/host.conf /etc/gai.conf /etc/services /etc/protocols
	/etc/ssl/certs /etc/ssl/cert.pem /etc/ssl/ca-bundle.pem /etc/ssl/openssl.cnf /etc/ca-certificates /etc/gnutls
	/etc/pki/ca-trust /etc/pki/tls/certs /etc/pki/tls/openssl.cnf /etc/crypto-policies
	/etc/gitconfig /etc/gitattributes /etc/ssh/ssh_config /etc/ssh/ssh_config.d /etc/ssh/ssh_known_hosts /etc/perl
	/dev/zero /dev/random /dev/urandom
	/proc/cpuinfo /proc/meminfo /proc/stat /proc/filesystems /proc/sys/vm/overcommit_memory
	/sys/devices/system/cpu /sys/kernel/mm/transparent_hugepage`)

// System returns what every confined process may read and run: the system's files,
// this program, and the directories on PATH. It leaves out whatever would expose a
// private path.
func System(private ...string) []string {
	self, _ := os.Executable()
	paths := slices.Concat(system, []string{self, os.Getenv("SSL_CERT_FILE")},
		filepath.SplitList(os.Getenv("SSL_CERT_DIR")), filepath.SplitList(os.Getenv("PATH")))
	private = slices.Clone(private)
	for i, path := range private {
		private[i] = RealPath(path)
	}
	byTarget := make(map[string]string)
	for _, path := range paths {
		target, err := filepath.EvalSymlinks(path)
		if err == nil && filepath.IsAbs(path) && !slices.ContainsFunc(private, func(secret string) bool { return Within(secret, target) }) {
			byTarget[target] = path
		}
	}
	// Each rule costs every command some time, so leave out those that another covers.
	var needed, targets []string
	for _, target := range slices.Sorted(maps.Keys(byTarget)) {
		if !slices.ContainsFunc(targets, func(above string) bool { return strings.HasPrefix(target, above+"/") }) {
			needed, targets = append(needed, byTarget[target]), append(targets, target)
		}
	}
	return needed
}

// Covers reports whether a rule for one path would reach another, which need not exist.
func Covers(granted, path string) bool {
	return granted != "" && Within(RealPath(path), RealPath(granted))
}

// Replaceable returns the first of the writable directories from which a process could
// make a path lead elsewhere, or nothing. That is one that holds a step of the way,
// through any links. The directories must have no links in their own names.
func Replaceable(path string, writable []string) string {
	const mostLinks = 40
	dir, steps := "/", strings.Split(path, "/")
	for links := 0; len(steps) > 0 && len(writable) > 0 && links <= mostLinks; {
		step := steps[0]
		if steps = steps[1:]; step == "" || step == "." {
			continue
		}
		if at := slices.IndexFunc(writable, func(above string) bool { return Within(dir, above) }); at >= 0 {
			return writable[at]
		}
		target, err := os.Readlink(filepath.Join(dir, step))
		if err != nil {
			dir = filepath.Join(dir, step)
			continue
		}
		if filepath.IsAbs(target) {
			dir = "/"
		}
		steps, links = append(strings.Split(target, "/"), steps...), links+1
	}
	return ""
}

// Within reports whether a path is dir or lies below it, going by their names.
func Within(path, dir string) bool {
	below, err := filepath.Rel(dir, path)
	return err == nil && filepath.IsLocal(below)
}

// RealPath resolves the links in as much of a path as exists.
func RealPath(path string) string {
	path, _ = filepath.Abs(path)
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	if parent := filepath.Dir(path); parent != path {
		return filepath.Join(RealPath(parent), filepath.Base(path))
	}
	return path
}

// harmless are the variables that every confined process gets. A proxy's address can
// hold a password, so it is not among them.
var harmless = []string{"PATH", "LANG", "LANGUAGE", "LC_*", "TZ", "TERM", "USER", "LOGNAME", "SSL_CERT_FILE", "SSL_CERT_DIR"}

// Environ returns the harmless variables of an environment and the granted ones, and
// the names of the rest. A granted name that ends in * is a prefix.
func Environ(environ, granted []string) (kept, withheld []string) {
	granted = slices.Concat(harmless, granted)
	for _, entry := range environ {
		name, _, _ := strings.Cut(entry, "=")
		if slices.ContainsFunc(granted, func(pattern string) bool {
			prefix, isPrefix := strings.CutSuffix(pattern, "*")
			return name == pattern || isPrefix && strings.HasPrefix(name, prefix)
		}) {
			kept = append(kept, entry)
		} else {
			withheld = append(withheld, name)
		}
	}
	return kept, withheld
}

// A Scripted plugin runs nothing but commands, so to confine those is to confine it.
type Scripted interface{ RunsOnlyCommands() }
