package standin

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/cmpkit/cmpkit/internal/argo"
	"github.com/cmpkit/cmpkit/internal/cli/cmdline"
	"github.com/cmpkit/cmpkit/internal/client"
	"github.com/cmpkit/cmpkit/params"
)

// Sockets calls running plugin servers as the repo server does.
type Sockets struct {
	// Path is a directory of sockets, among which the app's plugin name or discovery
	// chooses; or one socket, which is used whatever the app names.
	Path string
	// Timeout bounds each request. Zero means no limit.
	Timeout time.Duration
	Timings *Timings
}

// Generate renders an app.
func (s Sockets) Generate(ctx context.Context, app *App) ([]string, error) {
	return callWinner(ctx, s, app, argo.Generate, (*client.Client).Generate)
}

// Announce asks for an app's parameters.
func (s Sockets) Announce(ctx context.Context, app *App) ([]params.Announcement, error) {
	return callWinner(ctx, s, app, argo.Announce, (*client.Client).Announce)
}

// Discover asks every socket, where the repo server would stop at the winner.
func (s Sockets) Discover(ctx context.Context, app *App) (verdicts []Verdict, winner string, err error) {
	paths, direct, err := s.candidates(app)
	if err != nil {
		return nil, "", err
	}
	packed, err := app.Upload(ctx, argo.Match)
	if err != nil {
		return nil, "", err
	}
	ctx, cancel := s.withTimeout(ctx)
	defer cancel()
	for _, path := range paths {
		var got answer
		err := WithClient(path, func(c *client.Client) (err error) {
			got, err = s.probe(ctx, c, packed)
			return err
		})
		if err != nil && direct {
			return nil, "", err
		}
		verdict := NewVerdict(SocketName(path), got == supported, got.String(), err)
		verdicts = append(verdicts, verdict)
		if winner == "" && err == nil && got.accepts(app.Name != "") {
			winner = verdict.Name
		}
	}
	switch {
	case winner != "":
		return verdicts, winner, nil
	case app.Name != "":
		return verdicts, "", app.Refused(verdicts[0].Name)
	default:
		return verdicts, "", argo.ErrNoPlugin
	}
}

// Claims reports whether discovery at the one socket in Path takes an upload.
func (s Sockets) Claims(ctx context.Context, packed argo.Packed) (bool, error) {
	ctx, cancel := s.withTimeout(ctx)
	defer cancel()
	var got answer
	err := WithClient(s.Path, func(c *client.Client) (err error) {
		got, err = s.probe(ctx, c, packed)
		return err
	})
	return got == supported, err
}

func callWinner[T any](ctx context.Context, s Sockets, app *App, method argo.Method, call func(*client.Client, context.Context, argo.Packed) (T, error)) (reply T, _ error) {
	paths, direct, err := s.candidates(app)
	if err != nil {
		return reply, err
	}
	packed, err := app.Upload(ctx, method)
	if err != nil {
		return reply, err
	}
	whole := packed
	if method == argo.Generate {
		if whole, err = app.Upload(ctx, argo.Match); err != nil {
			return reply, err
		}
	}
	ctx, cancel := s.withTimeout(ctx)
	defer cancel()
	var reasons []string
	for _, path := range paths {
		var got answer
		var accepted bool
		// A router remembers its match for as long as the connection lasts.
		err := WithClient(path, func(c *client.Client) (err error) {
			if got, err = s.probe(ctx, c, whole); err != nil {
				return err
			}
			if accepted = got.accepts(direct); accepted {
				defer s.Timings.start(string(method))()
				reply, err = call(c, ctx, packed)
			}
			return err
		})
		switch {
		case accepted, err != nil && (direct || ctx.Err() != nil):
			return reply, err
		case app.Name != "":
			return reply, app.Refused(SocketName(path))
		case err != nil:
			cmdline.Logger(ctx).Warn("a socket failed, which Argo CD takes for a no", "socket", SocketName(path), "error", err)
		default:
			reasons = append(reasons, SocketName(path)+": "+got.String())
		}
	}
	if reasons == nil {
		return reply, errors.New("every socket failed")
	}
	return reply, fmt.Errorf("%w (%s)", argo.ErrNoPlugin, strings.Join(reasons, "; "))
}

// An answer is what a socket says of an app.
type answer int

const (
	unsupported answer = iota
	supported
	byNameOnly
)

func (a answer) accepts(named bool) bool { return a == supported || a == byNameOnly && named }

func (a answer) String() string {
	return [...]string{"the server declines the app", "the server claims the app", "it offers no discovery, so an Application must name it"}[a]
}

func (s Sockets) probe(ctx context.Context, c *client.Client, packed argo.Packed) (answer, error) {
	defer s.Timings.start(string(argo.Match))()
	switch check, err := c.Check(ctx); {
	case status.Code(err) == codes.Unimplemented: // Argo CD 2.12 and older
	case err != nil:
		return unsupported, err
	case !check.GetIsDiscoveryConfigured():
		return byNameOnly, nil
	}
	switch match, err := c.Match(ctx, packed); {
	case match.GetIsSupported():
		return supported, nil
	case err == nil && !match.GetIsDiscoveryEnabled():
		return byNameOnly, nil
	default:
		return unsupported, err
	}
}

func (s Sockets) withTimeout(ctx context.Context) (context.Context, context.CancelFunc) {
	if s.Timeout == 0 {
		return context.WithCancel(ctx)
	}
	return context.WithTimeout(ctx, s.Timeout)
}

// candidates returns the sockets to try. If direct, there is one and it was chosen
// by name, not by discovery.
func (s Sockets) candidates(app *App) (paths []string, direct bool, err error) {
	if info, err := os.Stat(s.Path); err != nil || !info.IsDir() {
		return []string{s.Path}, true, nil
	}
	if paths, err = ListSockets(s.Path); err != nil || app.Name == "" {
		return paths, false, err
	}
	var names []string
	for _, path := range paths {
		names = append(names, SocketName(path))
	}
	at := slices.Index(names, app.Name)
	if at < 0 {
		return nil, false, fmt.Errorf("no socket is called %q; there are %s", app.Name, strings.Join(names, ", "))
	}
	return paths[at : at+1], true, nil
}

// ListSockets returns the sockets in a directory, in the order that Argo CD tries them.
func ListSockets(dir string) ([]string, error) {
	entries, err := os.ReadDir(dir)
	var paths []string
	for _, entry := range entries {
		if entry.Type() == fs.ModeSocket {
			paths = append(paths, filepath.Join(dir, entry.Name()))
		}
	}
	if err == nil && paths == nil {
		err = fmt.Errorf("there is no socket in %s", dir)
	}
	return paths, err
}

// SocketName returns what Argo CD calls a socket.
func SocketName(path string) string { return strings.TrimSuffix(filepath.Base(path), ".sock") }

// WithClient holds one connection, and words gRPC's errors for a person.
func WithClient(socket string, use func(*client.Client) error) error {
	if _, err := os.Stat(socket); errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("there is no socket at %s", socket)
	}
	c, err := client.Dial(socket)
	if err != nil {
		return err
	}
	defer c.Close()
	err = use(c)
	failure, fromServer := status.FromError(err)
	switch {
	case err == nil || !fromServer:
		return err
	case failure.Code() == codes.Unavailable:
		return fmt.Errorf("no server answers at %s: %s", socket, failure.Message())
	case failure.Code() == codes.DeadlineExceeded:
		return fmt.Errorf("%s did not answer in time", socket)
	default:
		return errors.New(failure.Message())
	}
}
