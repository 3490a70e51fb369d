package cmp

import (
	"bytes"
	"log/slog"
	"testing"

	"github.com/go-logr/logr"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cmpkit/cmpkit/internal/sandbox"
)

func TestAnOldKernelIsRefusedOrLogged(t *testing.T) {
	const signals, ports = "signalling other processes (that needs Landlock 6", "connecting to ports that were not granted"
	withPort := map[string]Grants{"p": {Commands: Access{Ports: []int{443}}}}
	for name, c := range map[string]struct {
		server          *Server
		mode            SandboxMode
		landlock        int
		refused, logged string
	}{
		"off":                             {server: &Server{}},
		"off, with grants":                {server: &Server{SandboxGrants: withPort}, logged: "--sandbox is off"},
		"on":                              {server: &Server{Sandbox: true}, landlock: 6, logged: "the sandbox is on"},
		"no Landlock":                     {server: &Server{Sandbox: true}, refused: "reading and writing any file"},
		"too old":                         {server: &Server{Sandbox: true}, landlock: 5, refused: signals},
		"too old for ports":               {server: &Server{Sandbox: true, SandboxGrants: withPort}, landlock: 3, refused: ports},
		"too old for UDP":                 {server: &Server{Sandbox: true, SandboxGrants: withPort}, landlock: 9, logged: "all of UDP"},
		"the operator accepts":            {server: &Server{SandboxBestEffort: true}, landlock: 5, logged: signals},
		"the author requires":             {server: &Server{}, mode: SandboxRequired, landlock: 5, refused: signals},
		"the operator accepts that too":   {server: &Server{SandboxBestEffort: true}, mode: SandboxRequired, landlock: 5, logged: signals},
		"the author accepts":              {server: &Server{}, mode: SandboxBestEffort, landlock: 5, logged: signals},
		"the author cannot accept for it": {server: &Server{Sandbox: true}, mode: SandboxBestEffort, landlock: 5, refused: signals},
	} {
		t.Run(name, func(t *testing.T) {
			var log bytes.Buffer
			c.server.Log = logr.FromSlogHandler(slog.NewTextHandler(&log, nil))
			p, dir := &plugin{Definition: Definition{Name: "p", Version: "v1", Sandbox: c.mode}}, t.TempDir()
			err := c.server.confine([]*plugin{p}, privateDirs{dir, dir, dir}, func() sandbox.Kernel {
				return sandbox.Kernel{Landlock: c.landlock, Seccomp: true, Marks: true}
			})
			if c.refused != "" {
				assert.ErrorContains(t, err, c.refused)
				assert.ErrorContains(t, err, "--sandbox-best-effort")
				return
			}
			require.NoError(t, err)
			assert.Contains(t, log.String(), c.logged)
			assert.Equal(t, c.landlock > 0, p.confinement != nil)
		})
	}
}
