// Package sidecar serves an engine to the repo server over Unix sockets.
package sidecar

import (
	"cmp"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/cmpkit/cmpkit/internal/engine"
)

// The defaults that stock Argo CD has.
const (
	socketDirVariable = "ARGOCD_PLUGINSOCKFILEPATH"
	defaultSocketDir  = "/home/argocd/cmp-server/plugins"
)

// Config is cmp.Server's part that concerns sockets. Its fields are documented
// there.
type Config struct {
	Log             *slog.Logger
	SocketDir       string
	RouterName      string
	SocketPerPlugin bool
	FailOpen        bool
	StallTimeout    time.Duration
	ShutdownTimeout time.Duration
	// Ready is told when every socket is in place, and when shutdown begins.
	Ready func(bool)
}

// A Socket is one address and what answers there.
type Socket struct {
	// Name is what Argo CD calls it.
	Name string
	Path string
	// plugin is nil on the router.
	plugin *engine.Plugin
	// candidates are the plugins that it offers discovery for.
	candidates []*engine.Plugin
}

// Sockets lays out the sockets of a set of plugins. The router comes first, so
// that no app is taken for plain YAML while the others appear.
func (c Config) Sockets(plugins []*engine.Plugin) ([]Socket, error) {
	var sockets []Socket
	var discovering []*engine.Plugin
	for _, plugin := range plugins {
		socket := Socket{Name: plugin.ID, plugin: plugin}
		if plugin.Matcher != nil && c.SocketPerPlugin {
			socket.candidates = []*engine.Plugin{plugin}
		} else if plugin.Matcher != nil {
			discovering = append(discovering, plugin)
		}
		sockets = append(sockets, socket)
	}
	if discovering != nil {
		router := Socket{Name: cmp.Or(strings.TrimSuffix(c.RouterName, ".sock"), discovering[0].ID+".auto"), candidates: discovering}
		sockets = append([]Socket{router}, sockets...)
	}

	dir := cmp.Or(c.SocketDir, os.Getenv(socketDirVariable), defaultSocketDir)
	taken := make(map[string]bool)
	for i, socket := range sockets {
		if taken[socket.Name] || strings.ContainsAny(socket.Name, "/\x00") {
			return nil, fmt.Errorf("%q cannot be a socket's name: it is taken, or is not a file name", socket.Name)
		}
		taken[socket.Name], sockets[i].Path = true, filepath.Join(dir, socket.Name+".sock")
	}
	return sockets, nil
}
