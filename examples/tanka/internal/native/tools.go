package native

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path"
	"path/filepath"
	"strings"

	"github.com/go-logr/logr"

	"github.com/cmpkit/cmpkit/examples/tanka/internal/tree"
	"github.com/cmpkit/cmpkit/execx"
)

// Tools runs Helm and Kustomize for one render.
type Tools struct {
	Files           *tree.Tree
	Helm, Kustomize Program
	// TempDir returns a new directory, which is deleted after the render.
	TempDir func() (string, error)

	outputs map[string]string
}

// Program is an executable that the operator provides.
type Program struct {
	Path     string // a path, or a name on PATH
	Variable string // the setting that changes Path
}

// callOptions are the options that helmTemplate and kustomizeBuild share.
type callOptions struct {
	CalledFrom string `json:"calledFrom"`
	NameFormat string `json:"nameFormat"`
}

// locate returns the real path of a name that is relative to the calling file.
func (o callOptions) locate(files *tree.Tree, name string) (string, error) {
	if o.CalledFrom == "" {
		return "", errors.New("opts.calledFrom is not set; pass std.thisFile")
	}
	resolved, _, err := files.Resolve(path.Join(path.Dir(o.CalledFrom), name))
	return resolved, err
}

// once returns the output of a call, running it in a new sandbox the first time.
func (t *Tools) once(call string, program Program, run func(*sandbox) (string, error)) (string, error) {
	if output, ok := t.outputs[call]; ok {
		return output, nil
	}
	box, err := t.newSandbox(program)
	if err != nil {
		return "", err
	}
	output, err := run(box)
	if err != nil {
		return "", errors.New(box.relative(err.Error()))
	}
	if t.outputs == nil {
		t.outputs = map[string]string{}
	}
	t.outputs[call] = output
	return output, nil
}

// sandbox is a directory that holds only the files that one call needs.
type sandbox struct {
	dir        string
	files      *tree.Copy
	executable string
}

func (t *Tools) newSandbox(program Program) (*sandbox, error) {
	executable, err := exec.LookPath(program.Path)
	if err == nil {
		executable, err = filepath.Abs(executable)
	}
	if err != nil {
		return nil, fmt.Errorf("the sidecar has no program %q; add it to the image, or set %s", program.Path, program.Variable)
	}
	dir, err := t.TempDir()
	if err != nil {
		return nil, err
	}
	// Kustomize reports real paths, which relative must recognise.
	if dir, err = filepath.EvalSymlinks(dir); err != nil {
		return nil, err
	}
	return &sandbox{dir: dir, files: t.Files.CopyTo(filepath.Join(dir, "repo")), executable: executable}, nil
}

// run gives the program none of the sidecar's or the request's variables. The
// empty PATH leaves it no git to clone with.
func (s *sandbox) run(ctx context.Context, input []byte, args ...string) (string, error) {
	command := execx.Command(s.executable, args...)
	command.Dir, command.Stdin = s.dir, bytes.NewReader(input)
	command.Env = []string{"PATH=", "HOME=" + s.dir, "TMPDIR=" + s.dir}
	var result execx.Result
	var err error
	offline(func(unprotected error) {
		if unprotected != nil {
			logr.FromContextOrDiscard(ctx).V(1).Info("Running without a socket filter", "program", s.executable, "reason", unprotected.Error())
		}
		result, err = command.Run(ctx)
	})
	return string(result.Stdout), err
}

// relative rewrites the paths in a message to start at the repository's root.
func (s *sandbox) relative(message string) string {
	root := s.files.Path(".")
	return strings.NewReplacer(root+string(filepath.Separator), "", root, ".", s.executable, filepath.Base(s.executable)).Replace(message)
}
