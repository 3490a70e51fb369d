// Command testreport runs the tests of the modules that it is given, with the
// race detector. Unlike go test it says what was skipped, and with CI set it
// takes a skip for a failure.
package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
)

func main() {
	r := report{out: os.Stdout}
	var errs []error
	for _, module := range os.Args[1:] {
		errs = append(errs, r.test(module))
	}
	errs = append(errs, r.summarise(os.Getenv("CI") != ""))
	if err := errors.Join(errs...); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

type report struct {
	out            io.Writer
	passed, failed int
	skipped        []string
}

func (r *report) test(module string) error {
	cmd := exec.Command("go", "test", "-json", "-race", "-timeout=30m", "./...")
	cmd.Dir, cmd.Stderr = module, os.Stderr
	events, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err == nil {
		err = errors.Join(r.read(events), cmd.Wait())
	}
	if err != nil {
		return fmt.Errorf("testing %s: %w", module, err)
	}
	return nil
}

// read prints each package's result, and the output of what failed.
func (r *report) read(events io.Reader) error {
	type test struct{ Package, Test string }
	output := make(map[test][]string)
	for decoder := json.NewDecoder(events); decoder.More(); {
		var event struct {
			test
			Action, Output string
		}
		if err := decoder.Decode(&event); err != nil {
			return err
		}
		lines := output[event.test]
		switch isTest := event.Test != ""; {
		case event.Action == "output":
			output[event.test] = append(lines, event.Output)
			continue
		case event.Action == "build-output":
			fmt.Fprint(r.out, event.Output)
		case event.Action == "pass" && isTest:
			r.passed++
		case event.Action == "pass" && len(lines) > 0:
			fmt.Fprint(r.out, lines[len(lines)-1])
		case event.Action == "skip" && isTest:
			r.skipped = append(r.skipped, fmt.Sprintf("%s %s\n%s", event.Package, event.Test, strings.Join(withoutFraming(lines), "")))
		case event.Action == "fail" && isTest:
			r.failed++
			fmt.Fprint(r.out, strings.Join(lines, ""))
		case event.Action == "fail":
			// A panic or a timeout leaves tests that never ended.
			for unfinished, lines := range output {
				if unfinished.Package == event.Package {
					fmt.Fprint(r.out, strings.Join(lines, ""))
				}
			}
		default:
			continue
		}
		delete(output, event.test)
	}
	return nil
}

func withoutFraming(lines []string) []string {
	return slices.DeleteFunc(lines, func(line string) bool {
		return strings.HasPrefix(line, "=== ") || strings.HasPrefix(strings.TrimSpace(line), "--- SKIP")
	})
}

func (r *report) summarise(skipsFail bool) error {
	if len(r.skipped) > 0 {
		banner := strings.Repeat("!", 72)
		fmt.Fprintf(r.out, "\n%s\nSKIPPED, so NOT TESTED (make tools installs the programs):\n\n%s%s\n", banner, strings.Join(r.skipped, ""), banner)
	}
	fmt.Fprintf(r.out, "%d passed, %d failed, %d skipped\n", r.passed, r.failed, len(r.skipped))
	if skipsFail && len(r.skipped) > 0 {
		return errors.New("in CI a skipped test is a failure")
	}
	return nil
}
