package policy

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/go-logr/logr"

	"github.com/cmpkit/cmpkit/cmp"
	"github.com/cmpkit/cmpkit/stages/internal/volume"
)

// Extension keeps a server with a faulty policy from starting, and warns of a
// setup that leaves secrets open.
func Extension() cmp.Extension {
	return cmp.Extension{Start: func(ctx context.Context, server *cmp.Server) (func(context.Context) error, error) {
		policy, err := Load()
		if err != nil {
			return nil, err
		}
		log := logr.FromContextAsSlogLogger(logr.NewContext(ctx, server.Log))
		for _, plugin := range server.Plugins {
			if plugin.Sandbox == cmp.SandboxDefault && !server.Sandbox && !server.SandboxBestEffort {
				log.Warn("the plugin is not in the sandbox, so any command that it runs can read the sidecar's keys and tokens", "plugin", plugin.ID())
			}
		}
		if policy == nil {
			log.Warn("there is no secrets policy, so all projects share every key and Vault path; name one in " + Variable)
			return nil, nil
		}
		// One project's missing file should not stop the others.
		for name, project := range policy.Projects {
			for _, file := range project.files() {
				if _, err := os.Stat(*file); *file != "" && err != nil {
					log.Warn(fmt.Sprintf("the secrets policy names a file that cannot be read: %v", errors.Unwrap(err)), "project", name, "file", *file)
				}
			}
		}
		return nil, nil
	}}
}

// Access is what a sandboxed worker needs to apply the policy, and to read these
// files besides.
func Access(files ...string) cmp.Access {
	files = append(files, os.Getenv(Variable))
	// A faulty policy is reported at start, and by each render that needs it.
	if policy, _ := Load(); policy != nil {
		for _, project := range policy.Projects {
			for _, file := range project.files() {
				files = append(files, *file)
			}
		}
	}
	access := cmp.Access{Variables: []string{Variable}}
	for _, file := range files {
		if file != "" {
			access.Read = append(access.Read, volume.Of(file))
		}
	}
	return access
}
