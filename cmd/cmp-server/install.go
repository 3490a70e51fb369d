package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/cmpkit/cmpkit/cmp"
)

const installedName = "cmp-server"

var installCommand = cmp.Subcommand{
	Name: "install", Args: "DIR",
	Help: "Copy this binary to DIR/" + installedName + ".\n\n" +
		"An init container can deliver it this way from an image that has no cp.",
	Run: func(_ context.Context, args []string, stdout io.Writer) error {
		if len(args) != 1 {
			return errors.New("install takes one argument: the directory to copy this binary into")
		}
		target := filepath.Join(args[0], installedName)
		if err := copySelf(target); err != nil {
			return fmt.Errorf("installing %s: %w", target, err)
		}
		_, err := fmt.Fprintln(stdout, "installed", target)
		return err
	},
}

// copySelf renames a whole copy into place, because the target may be running.
func copySelf(target string) error {
	path, err := os.Executable()
	if err != nil {
		return err
	}
	self, err := os.Open(path)
	if err != nil {
		return err
	}
	defer self.Close()
	if err := os.MkdirAll(filepath.Dir(target), 0o755); err != nil {
		return err
	}
	partial, err := os.CreateTemp(filepath.Dir(target), "."+installedName+"-")
	if err != nil {
		return err
	}
	defer os.Remove(partial.Name())
	_, err = io.Copy(partial, self)
	// The sidecar may run as another user than the init container.
	if err := errors.Join(err, partial.Chmod(0o755), partial.Close()); err != nil {
		return err
	}
	return os.Rename(partial.Name(), target)
}
