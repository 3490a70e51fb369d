package rig

import (
	"os"
	"path/filepath"
	"runtime"
)

// Root returns the checkout's root directory.
func Root() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(file), "..", "..", "..")
}

// Build compiles the main package in a directory of the checkout, static and
// stripped as it ships, into a directory that holds nothing else.
func Build(t T, packageDir string) string {
	t.Helper()
	SkipIfShort(t)
	binary := filepath.Join(Dir(t), filepath.Base(packageDir))
	// A test may run it as another user.
	Must(t, os.Chmod(filepath.Dir(binary), 0o755))
	build := Command("go", []string{"CGO_ENABLED=0"}, "build", "-ldflags=-s -w", "-o", binary, ".")
	build.Dir = filepath.Join(Root(), filepath.FromSlash(packageDir))
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("building %s: %v\n%s", packageDir, err, output)
	}
	return binary
}
