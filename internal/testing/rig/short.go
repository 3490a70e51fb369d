package rig

import "flag"

// SkipIfShort leaves a test out of "go test -short". The rig calls it for whatever
// builds a binary or needs another program than git, so few tests have to.
func SkipIfShort(t T) {
	t.Helper()
	if short := flag.Lookup("test.short"); short != nil && short.Value.String() == "true" {
		t.Skipf("slow, so not run with -short")
	}
}
