package rig

import (
	"context"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"sync"

	"github.com/go-logr/logr"

	"github.com/cmpkit/cmpkit/cmp"
	"github.com/cmpkit/cmpkit/internal/client"
)

// Socket returns the path of the socket that Argo CD knows by a name.
func Socket(socketDir, name string) string { return filepath.Join(socketDir, name+".sock") }

// SidecarCommand returns the command of a plugin server with its own work
// directory. Add to it, then Start it.
func SidecarCommand(t T, binary, socketDir string, args ...string) *exec.Cmd {
	t.Helper()
	return Command(binary, []string{"ARGOCD_PLUGINSOCKFILEPATH=" + socketDir, "ARGOCD_CMP_WORKDIR=" + Dir(t)}, args...)
}

// StockCommand is SidecarCommand for Argo CD's own sidecar.
func StockCommand(t T, socketDir, configDir string) *exec.Cmd {
	t.Helper()
	cmd := SidecarCommand(t, ArgoCD(t, Latest), socketDir, "--config-dir-path", configDir)
	cmd.Env = append(cmd.Env, "ARGOCD_BINARY_NAME=argocd-cmp-server")
	return cmd
}

// ConfigDir returns a directory that holds one plugin.yaml.
func ConfigDir(t T, pluginYAML string) string {
	t.Helper()
	dir := Dir(t)
	Must(t, os.WriteFile(filepath.Join(dir, "plugin.yaml"), []byte(pluginYAML), 0o644))
	return dir
}

// StartSidecar starts a plugin server and waits for the sockets of these names.
func StartSidecar(t T, cmd *exec.Cmd, socketDir string, names ...string) *Process {
	t.Helper()
	p := Start(t, cmd)
	for _, name := range names {
		p.MustListen("unix", Socket(socketDir, name))
	}
	return p
}

// Dial returns a connection that is closed with the test.
func Dial(t T, socketDir, name string) *client.Client {
	t.Helper()
	c, err := client.Dial(Socket(socketDir, name))
	Must(t, err)
	t.Cleanup(func() { _ = c.Close() })
	return c
}

// Served is a server in the test's own process.
type Served struct {
	*cmp.Server
	// Logged has its lines as JSON, debug ones too.
	Logged Log
	// Stop shuts it down as SIGTERM would, and returns what Serve did.
	Stop func() error
}

// Serve runs a server until the test ends, giving it directories if it has none.
func Serve(t T, server *cmp.Server) *Served {
	t.Helper()
	served := &Served{Server: server}
	served.Logged.showOnFailure(t, "the server")
	server.Log = logr.FromSlogHandler(slog.NewJSONHandler(&served.Logged, &slog.HandlerOptions{Level: slog.LevelDebug}))
	if server.SocketDir == "" {
		server.SocketDir = Dir(t)
	}
	if server.WorkDir == "" {
		server.WorkDir = Dir(t)
	}
	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan error, 1)
	go func() { ended <- server.Serve(ctx) }()
	served.Stop = sync.OnceValue(func() error {
		cancel()
		return <-ended
	})
	t.Cleanup(func() { Must(t, served.Stop()) })
	Await(t, "the server to be ready", func() bool { return server.Stats().Ready || len(ended) > 0 })
	if len(ended) > 0 {
		t.Fatalf("the server did not start: %v", served.Stop())
	}
	return served
}
