// Command bench measures cmpkit beside stock Argo CD. The two take turns, and
// each answer is checked against the other's. It needs Linux.
package main

import (
	"flag"
	"fmt"
	"os"
	"regexp"
	"runtime"

	"github.com/cmpkit/cmpkit/internal/rig"
)

type bench struct {
	t      rig.T
	rounds int
	only   *regexp.Regexp
	made   map[string]any
	// workDirs are those of all the sidecars that were started.
	workDirs []string
}

func main() {
	rounds := flag.Int("rounds", 9, "timed turns of each side; quick rows take ten times as many")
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
		fmt.Println("| Work | Peer | cmpkit | Peer ÷ cmpkit |\n|---|---|---|---|")
		b := &bench{t: t, rounds: *rounds, only: pattern, made: make(map[string]any)}
		b.atTheSocket()
		b.throughTheRepoServer()
		fmt.Println()
		b.memory()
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
