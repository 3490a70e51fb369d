package fetch

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/cmpkit/cmpkit/cmp"
)

// File downloads a URL, with no credentials. It is never pinned or cached.
func (f *Fetcher) File(ctx context.Context, req *cmp.Request, address string) (Download, error) {
	u, err := parseURL(address)
	if err != nil {
		return Download{}, err
	}
	req.NoReuse(shown(u) + " is not pinned")
	var download Download
	p, err := f.policy()
	if err == nil {
		err = p.bounded(ctx, func(ctx context.Context) (err error) {
			download.Data, err = (&client{policy: p}).get(ctx, u)
			return err
		})
	}
	if err != nil {
		return Download{}, fmt.Errorf("fetching %s: %w", shown(u), err)
	}
	return download, nil
}

// parseURL keeps the URL, which may hold a password, out of its error.
func parseURL(address string) (*url.URL, error) {
	u, err := url.Parse(address)
	if err != nil {
		return nil, fmt.Errorf("a URL is not valid: %w", errors.Unwrap(err))
	}
	return u, nil
}

// shown is a URL without the parts that can hold a secret.
func shown(u *url.URL) string {
	return (&url.URL{Scheme: u.Scheme, Host: u.Host, Path: u.Path}).String()
}

// A client makes the requests of one download. As a RoundTripper it sees each step of
// a redirect, so that is where it applies the policy and chooses credentials.
type client struct {
	policy policy
	// repositories are those that the app's project may use.
	repositories repositories
	// own is the one being read, if it is listed. It covers all of its host.
	own *repository
}

func (c *client) RoundTrip(request *http.Request) (*http.Response, error) {
	if err := c.policy.allow(request.URL); err != nil {
		return nil, err
	}
	entry := c.repositories.covering(request.URL)
	if c.own != nil && origin(c.own.url) == origin(request.URL) {
		entry = c.own
	}
	if entry == nil {
		return http.DefaultTransport.RoundTrip(request)
	}
	transport, err := entry.transport()
	if err != nil {
		return nil, fmt.Errorf("the sidecar's repository %q: %w", entry.Name, err)
	}
	if entry.Username != "" || entry.Password != "" {
		request = request.Clone(request.Context())
		request.SetBasicAuth(entry.Username, entry.Password)
	}
	return transport.RoundTrip(request)
}

func (c *client) http() *http.Client {
	return &http.Client{Transport: c, CheckRedirect: func(next *http.Request, earlier []*http.Request) error {
		const maxRedirects = 10
		if len(earlier) > maxRedirects {
			return fmt.Errorf("there are more than %d redirects", maxRedirects)
		}
		next.Header.Del("Referer")
		if origin(next.URL) == origin(earlier[0].URL) {
			return nil
		}
		// net/http would keep the header for another port, or a subdomain.
		next.Header.Del("Authorization")
		if next.Method == http.MethodPost {
			return errors.New("a login was redirected to another host")
		}
		return nil
	}}
}

func (c *client) get(ctx context.Context, u *url.URL) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, u.String(), nil)
	if err != nil {
		return nil, withoutURL(err)
	}
	if strings.HasSuffix(u.Path, ".tgz") {
		// Some servers label an archive as gzip-encoded, and net/http would then unzip it.
		request.Header.Set("Accept-Encoding", "identity")
	}
	response, err := c.http().Do(request)
	if err != nil {
		return nil, withoutURL(err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, statusError(response.Request.URL, response.StatusCode)
	}
	return c.policy.read(response.Body, response.ContentLength)
}

// withoutURL drops the URL that net/http adds, since a redirect's is often signed.
func withoutURL(err error) error {
	if located, ok := errors.AsType[*url.Error](err); ok {
		return located.Err
	}
	return err
}

func statusError(u *url.URL, status int) error {
	hint := ""
	if status == http.StatusUnauthorized || status == http.StatusForbidden {
		hint = "; does the sidecar have credentials for it that this project may use?"
	}
	return fmt.Errorf("%s answered %d %s%s", shown(u), status, http.StatusText(status), hint)
}

// read applies the size limit. declared is the size that the server gave, if any.
func (p policy) read(body io.Reader, declared int64) ([]byte, error) {
	if declared > p.MaxSize {
		return nil, p.errTooLarge()
	}
	data, err := io.ReadAll(io.LimitReader(body, p.MaxSize+1))
	if int64(len(data)) > p.MaxSize {
		return nil, p.errTooLarge()
	}
	return data, err
}
