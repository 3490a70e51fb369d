package cli

import (
	"fmt"
	"reflect"

	"github.com/spf13/pflag"

	"github.com/cmpkit/cmpkit/internal/cli/cmdline"
	"github.com/cmpkit/cmpkit/internal/manifest"
)

const (
	hidden = "***"
	// lastApplied repeats the whole of an object that was exported from a cluster.
	lastApplied = "kubectl.kubernetes.io/last-applied-configuration"
)

// A SecretHider keeps the values of Secrets off a terminal. A pipe or a file gets
// them as they are.
type SecretHider struct {
	Console   cmdline.Console
	show, hid bool
}

// Declare adds the flag that turns it off.
func (h *SecretHider) Declare(flags *pflag.FlagSet) {
	flags.BoolVar(&h.show, "show-secrets", false, "show the values of Secrets on a terminal too")
}

// Hide changes an object, and any that it is to be compared with. Values that
// differ between the two still do.
func (h *SecretHider) Hide(left, right manifest.Object) {
	if h.show || !h.Console.OutTerminal || left["kind"] != "Secret" {
		return
	}
	for _, field := range []string{"data", "stringData"} {
		before, after := child(left, field), child(right, field)
		for key := range after {
			if _, both := before[key]; !both {
				h.hide(before, after, key)
			}
		}
		for key := range before {
			h.hide(before, after, key)
		}
	}
	h.hide(child(child(left, "metadata"), "annotations"), child(child(right, "metadata"), "annotations"), lastApplied)
}

func (h *SecretHider) hide(left, right manifest.Object, key string) {
	before, inLeft := left[key]
	after, inRight := right[key]
	h.hid = h.hid || inLeft || inRight
	if inLeft && inRight && !reflect.DeepEqual(before, after) {
		left[key], right[key] = hidden+" (before)", hidden+" (after)"
		return
	}
	if inLeft {
		left[key] = hidden
	}
	if inRight {
		right[key] = hidden
	}
}

// Mention says how to see what was hidden, if anything was.
func (h *SecretHider) Mention() {
	if h.hid {
		fmt.Fprintln(h.Console.Err, "The values of Secrets are hidden on a terminal; --show-secrets shows them.")
	}
}

func child(parent manifest.Object, key string) manifest.Object {
	object, _ := parent[key].(manifest.Object)
	return object
}
