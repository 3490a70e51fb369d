package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/cmpkit/cmpkit/internal/cli/cmdline"
	"github.com/cmpkit/cmpkit/internal/cli/standin"
	"github.com/cmpkit/cmpkit/internal/client"
)

// healthPatience ends a check by hand. A probe has its own timeout.
const healthPatience = 10 * time.Second

func (b *Binary) healthCommand() cmdline.Command {
	return cmdline.Command{
		Name: "health",
		Help: `Check that the server answers on each of its sockets.

It is meant for an exec probe, needs no shell, and prints nothing when all is well. It must
get the same socket settings as the server, so in a pod give them as variables, not flags.

Exit status: 0 healthy, 1 not healthy.`,
		Examples: []string{"health", "health --socket-dir /tmp/plugins"},
		Shows:    b.showing("socket-dir", "router-name", "socket-per-plugin"),
		Run:      b.checkHealth,
	}
}

func (b *Binary) checkHealth(ctx context.Context, args []string) error {
	if err := cmdline.NoArguments(args); err != nil {
		return err
	}
	if err := b.Server.Load(ctx); err != nil {
		return err
	}
	sockets, err := b.Server.Sockets()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, healthPatience)
	defer cancel()
	for _, socket := range sockets {
		if err := standin.WithClient(socket, func(c *client.Client) error { return c.Health(ctx) }); err != nil {
			return fmt.Errorf("not healthy: %w", err)
		}
	}
	return nil
}
