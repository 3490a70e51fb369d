//go:build unix

package execx_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/cmpkit/cmpkit/execx"
)

func Example() {
	cmd := execx.Command("tr", "a-z", "A-Z")
	cmd.Stdin, cmd.Timeout = strings.NewReader("hello"), time.Minute
	result, err := cmd.Run(context.Background())
	fmt.Println(string(result.Stdout), err)
	// Output: HELLO <nil>
}

func ExampleError() {
	_, err := execx.Command("sh", "-c", "echo no such chart >&2; exit 2").Run(context.Background())
	if failure, ok := errors.AsType[*execx.Error](err); ok {
		fmt.Println(failure.ExitCode)
	}
	fmt.Println(err)
	// Output:
	// 2
	// sh: exit status 2: no such chart
}
