// Command bench measures cmpkit beside stock Argo CD. The two take turns, and
// each answer is checked against the other's. It needs Linux.
package main

import (
	"flag"
	"fmt"
	"os"
	"regexp"
	"runtime"
	"time"

	"github.com/cmpkit/cmpkit/internal/testing/rig"
)

type bench struct {
	t      rig.T
	rounds int
	// perRow ends a row before its rounds are up.
	perRow time.Duration
	only   *regexp.Regexp
	made   map[string]any
	// workDirs are those of the sidecars that write whole repositories. Any other's
	// may never empty, since a worker keeps a directory while it lives.
	workDirs []string
}

func main() {
	rounds := flag.Int("rounds", 9, "the most timed turns of each side; quick rows take ten times as many")
	perRow := flag.Duration("time", 12*time.Second, "start no more turns of a row after this long")
	only := flag.String("only", "", "run only the rows whose names match this regular expression")
	drain := flag.String("drain", "", "serve this socket, only reading uploads; the benchmark starts this itself")
	flag.Parse()
	ok := rig.Run(func(t rig.T) {
		if *drain != "" {
			rig.Must(t, serveDrain(*drain))
			return
		}
		pattern, err := regexp.Compile(*only)
		rig.Must(t, err)
		if *rounds < 1 {
			t.Fatalf("-rounds must be at least 1")
		}
		fmt.Printf("Argo CD %s, %s, %d CPUs. Milliseconds: median (first to third quartile).\n\n", rig.Latest, runtime.Version(), runtime.NumCPU())
		fmt.Println("| Work | Peer | cmpkit | Peer ÷ cmpkit | Turns |\n|---|---|---|---|---|")
		b := &bench{t: t, rounds: *rounds, perRow: *perRow, only: pattern, made: make(map[string]any)}
		b.atTheSocket()
		b.throughTheRepoServer()
		b.helmAndKustomize()
		b.jsonnet()
		b.reuse()
		b.monorepos()
		fmt.Println()
		b.uploadSizes()
		b.memory()
		b.helmAndKustomizeMemory()
	})
	if !ok {
		os.Exit(1)
	}
}

// memo makes a thing the first time that a row needs it.
func memo[T any](b *bench, name string, create func() T) T {
	if _, made := b.made[name]; !made {
		b.made[name] = create()
	}
	return b.made[name].(T)
}
