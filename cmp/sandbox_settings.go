package cmp

import (
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"github.com/cmpkit/cmpkit/internal/sandbox"
)

// A confinement is a plugin's sandbox, as settled at start. It can be sent to a worker.
type confinement struct {
	Kernel sandbox.Kernel
	// System is what any process may read.
	System []string
	// Worker includes Commands, and that what the operator has granted.
	Worker, Commands Access
	// Writable is what any plugin has been granted for writing, with links resolved.
	Writable []string
	// Variables names all the sidecar's, to explain the lack of one.
	Variables []string
}

// privateDirs hold what belongs to one tenant or to the server.
type privateDirs struct{ work, cache, sockets string }

// confine gives a confinement to each plugin that is to have one, or says why it cannot.
func (s *Server) confine(plugins []*plugin, private privateDirs, probe func() sandbox.Kernel) error {
	for _, name := range slices.Sorted(maps.Keys(s.SandboxGrants)) {
		if !slices.ContainsFunc(plugins, func(p *plugin) bool { return p.Name == name || p.ID() == name }) {
			_, err := findPlugin(plugins, name)
			return errors.Join(fmt.Errorf("the sandbox has grants for %q, which is no plugin", name), err)
		}
	}
	log, everyone := s.logger(), s.Sandbox || s.SandboxBestEffort
	for _, p := range plugins {
		log := log.With("plugin", p.ID())
		granted, hasGrants := s.grantsOf(p)
		if !everyone && p.Sandbox == SandboxDefault {
			if hasGrants {
				log.Warn("the plugin has grants but is not confined, because --sandbox is off")
			}
			continue
		}
		c, err := newConfinement(p.grants().plus(granted), private, probe())
		if err != nil {
			return fmt.Errorf("the sandbox of %s: %w", p.ID(), err)
		}
		missing := strings.Join(c.Kernel.Missing(c.limitsPorts()), "; ")
		if missing != "" && !s.SandboxBestEffort && (s.Sandbox || p.Sandbox != SandboxBestEffort) {
			return fmt.Errorf("%s is to run in the sandbox, but this kernel cannot keep it from %s. To accept that, set --sandbox-best-effort", p.ID(), missing)
		}
		p.confinement = c
		c.report(log, missing, granted.Worker.plus(granted.Commands))
		if _, scripted := p.Plugin.(sandbox.Scripted); everyone && !scripted && !p.isolated() {
			log.Warn("the plugin runs in the server's process, so only its commands are confined; set Isolated in its Definition")
		}
	}
	return settlePaths(plugins, private)
}

func (s *Server) grantsOf(p *plugin) (granted Grants, listed bool) {
	for _, name := range slices.Compact([]string{p.Name, p.ID()}) {
		more, found := s.SandboxGrants[name]
		granted, listed = granted.plus(more), listed || found
	}
	return granted, listed
}

func newConfinement(grants Grants, private privateDirs, kernel sandbox.Kernel) (*confinement, error) {
	c := &confinement{
		Kernel: kernel, Worker: grants.Worker.plus(grants.Commands).absolute(), Commands: grants.Commands.absolute(),
		System: sandbox.System(private.work, private.cache, private.sockets, "/dev/shm", "/var/run/secrets/kubernetes.io"),
	}
	for _, entry := range os.Environ() {
		name, _, _ := strings.Cut(entry, "=")
		c.Variables = append(c.Variables, name)
	}
	for _, port := range c.Worker.Ports {
		if port < 1 || port > math.MaxUint16 {
			return nil, fmt.Errorf("%d is not a port", port)
		}
	}
	for _, path := range slices.Concat(c.Worker.Read, c.Worker.Write) {
		if sandbox.Covers(path, private.work) || sandbox.Covers(path, private.cache) {
			return nil, fmt.Errorf("granting %s would expose every tenant's files; grant less, or move --work-dir and --cache-dir out of it", path)
		}
		if slices.Contains(c.Worker.Write, path) && sandbox.Covers(path, private.sockets) {
			return nil, fmt.Errorf("granting %s for writing would expose the plugins' sockets in %s", path, private.sockets)
		}
	}
	return c, nil
}

// absolute keeps the paths' meaning in another directory.
func (a Access) absolute() Access {
	resolve := func(paths []string) (resolved []string) {
		for _, path := range paths {
			if absolute, err := filepath.Abs(path); path != "" && err == nil {
				resolved = append(resolved, absolute)
			}
		}
		return resolved
	}
	a.Read, a.Write = resolve(a.Read), resolve(a.Write)
	return a
}

// limitsPorts errs towards yes: one part of a pipe may have ports, and another the network.
func (c *confinement) limitsPorts() bool { return len(c.Worker.Ports) > 0 && !c.Commands.Network }

func (c *confinement) report(log *slog.Logger, missing string, granted Access) {
	if missing == "" {
		log.Info("the sandbox is on", "landlock", c.Kernel.Landlock)
	} else {
		log.Warn("the sandbox is incomplete: this kernel cannot keep the plugin from "+missing, "landlock", c.Kernel.Landlock)
	}
	if c.limitsPorts() && !c.Kernel.LimitsUDP() {
		log.Warn("the plugin's ports limit only TCP: to resolve names it gets all of UDP, which needs Landlock 10 to limit")
	}
	for _, path := range slices.Concat(granted.Read, granted.Write) {
		if _, err := os.Stat(path); err != nil {
			log.Warn("a path that the sandbox grants is not there", "error", err)
		}
	}
}

func (s *Server) declareSandboxFlags(flags *pflag.FlagSet) {
	flags.BoolVar(&s.Sandbox, "sandbox", false, "confine commands and workers to their own request's files, with no network")
	flags.BoolVar(&s.SandboxBestEffort, "sandbox-best-effort", false, "the same, but accept a kernel that can enforce only a part")
	grant := func(name, form, usage string, add func(to *Access, value string) error) {
		flags.Var(&grantFlag{s, form, func(to *Grants, value string) error { return add(&to.Commands, value) }}, "sandbox-"+name, usage)
		flags.Var(&grantFlag{s, form, func(to *Grants, value string) error { return add(&to.Worker, value) }},
			"sandbox-worker-"+name, "as --sandbox-"+name+", but for the plugin's worker and none of its commands")
	}
	list := func(of func(*Access) *[]string) func(*Access, string) error {
		return func(to *Access, value string) error {
			*of(to) = append(*of(to), value)
			return nil
		}
	}
	grant("read", "PLUGIN=PATH", "let a confined plugin read and run a file or directory", list(func(a *Access) *[]string { return &a.Read }))
	grant("write", "PLUGIN=PATH", "let a confined plugin change a file or directory, which its tenants then share", list(func(a *Access) *[]string { return &a.Write }))
	grant("variables", "PLUGIN=NAME", "give a confined plugin one of the sidecar's variables, or with NAME* several", list(func(a *Access) *[]string { return &a.Variables }))
	grant("ports", "PLUGIN=PORT", "let a confined plugin connect to a TCP port of any host", func(to *Access, value string) error {
		port, err := strconv.ParseUint(value, 10, 16)
		if err != nil || port == 0 {
			return fmt.Errorf("%q is not a port; the sandbox cannot tell hosts apart", value)
		}
		to.Ports = append(to.Ports, int(port))
		return nil
	})
	grant("network", "PLUGIN", "let a confined plugin use the network", func(to *Access, _ string) error {
		to.Network = true
		return nil
	})
}

// A grantFlag adds to [Server.SandboxGrants]. It can be repeated, or list several
// grants, as its variable must.
type grantFlag struct {
	server *Server
	form   string
	add    func(to *Grants, value string) error
}

func (f *grantFlag) String() string { return "" }
func (f *grantFlag) Type() string   { return f.form }

func (f *grantFlag) Set(text string) error {
	for item := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' || r == '\n' }) {
		if item = strings.TrimSpace(item); item == "" {
			continue
		}
		name, value, paired := strings.Cut(item, "=")
		name, value = strings.TrimSpace(name), strings.TrimSpace(value)
		if name == "" || paired != strings.Contains(f.form, "=") || paired && value == "" {
			return fmt.Errorf("%q is not of the form %s", item, f.form)
		}
		grants := f.server.SandboxGrants[name]
		if err := f.add(&grants, value); err != nil {
			return err
		}
		if f.server.SandboxGrants == nil {
			f.server.SandboxGrants = make(map[string]Grants)
		}
		f.server.SandboxGrants[name] = grants
	}
	return nil
}
