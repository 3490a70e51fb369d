package fetch

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"oras.land/oras-go/v2/content"
	"oras.land/oras-go/v2/errdef"
	"oras.land/oras-go/v2/registry/remote"
	"oras.land/oras-go/v2/registry/remote/auth"
	"oras.land/oras-go/v2/registry/remote/errcode"

	"github.com/cmpkit/cmpkit/cmp"
)

// A registry is a chart in an OCI registry.
type registry struct {
	policy   policy
	remote   *remote.Repository
	loggedIn bool
}

func newRegistry(c *client, req *cmp.Request, u *url.URL, name string) (*registry, error) {
	repository, err := remote.NewRepository(u.Host + strings.TrimSuffix(strings.TrimSuffix(u.Path, "/")+"/"+name, "/"))
	if err != nil {
		return nil, err
	}
	if repository.Reference.Reference != "" {
		return nil, errors.New("a tag or a digest belongs in the version, not in the name")
	}
	host := repository.Reference.Host()
	if err := c.policy.allow(&url.URL{Scheme: "https", Host: host}); err != nil {
		return nil, err
	}
	credential, err := c.policy.login(req.App.Project, host)
	if err != nil {
		return nil, err
	}
	// Entries of repositories.yaml lend a registry their TLS settings, but it has its own login.
	anonymous := &client{policy: c.policy}
	for _, entry := range c.repositories {
		stripped := *entry
		stripped.Username, stripped.Password = "", ""
		anonymous.repositories = append(anonymous.repositories, &stripped)
	}
	web := anonymous.http()
	web.Transport = ownChallenges{anonymous}
	repository.Client = &auth.Client{Client: web, Cache: auth.NewCache(), Credential: auth.StaticCredential(host, credential)}
	return &registry{policy: c.policy, remote: repository, loggedIn: credential != auth.EmptyCredential}, nil
}

// ownChallenges keeps a host that the registry redirects to from asking for the registry's login.
type ownChallenges struct{ http.RoundTripper }

func (t ownChallenges) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := t.RoundTripper.RoundTrip(request)
	if err == nil && request.Response != nil {
		first := request
		for first.Response != nil {
			first = first.Response.Request
		}
		if origin(first.URL) != origin(request.URL) {
			response.Header.Del("Www-Authenticate")
		}
	}
	return response, err
}

func (r *registry) key() string { return fmt.Sprint("oci://", r.remote.Reference, " ", r.loggedIn) }

// ask tries TLS first, since an oci:// URL does not say whether there is any.
func (r *registry) ask(question func() error) error {
	err := question()
	if errors.Is(err, http.ErrSchemeMismatch) && !r.remote.PlainHTTP {
		r.remote.PlainHTTP = true
		err = question()
	}
	if refusal, ok := errors.AsType[*errcode.ErrorResponse](err); ok {
		return statusError(refusal.URL, refusal.StatusCode)
	}
	switch {
	case errors.Is(err, auth.ErrBasicCredentialNotFound):
		return statusError(&url.URL{Scheme: "oci", Host: r.remote.Reference.Registry}, http.StatusUnauthorized)
	case errors.Is(err, errdef.ErrNotFound):
		return errors.New("the registry does not have that chart and version")
	}
	return withoutURL(err)
}

func (r *registry) versions(ctx context.Context) (versions []string, err error) {
	var size int64
	err = r.ask(func() error {
		return r.remote.Tags(ctx, "", func(tags []string) error {
			for _, tag := range tags {
				if size += int64(len(tag)) + 1; size > r.policy.MaxSize {
					return r.policy.errTooLarge()
				}
				// A tag cannot hold a plus, so Helm writes an underscore.
				if version := strings.ReplaceAll(tag, "_", "+"); isExact(version) {
					versions = append(versions, version)
				}
			}
			return nil
		})
	})
	return versions, err
}

func (r *registry) archive(ctx context.Context, version string) (data []byte, err error) {
	reference := strings.ReplaceAll(version, "+", "_")
	if _, pin, pinned := strings.Cut(version, "@"); pinned {
		reference = pin
	}
	err = r.ask(func() error {
		layer, err := r.chartLayer(ctx, reference)
		if err != nil {
			return err
		}
		if layer.Size > r.policy.MaxSize {
			return r.policy.errTooLarge()
		}
		data, err = content.FetchAll(ctx, r.remote.Blobs(), layer)
		return err
	})
	return data, err
}

func (r *registry) chartLayer(ctx context.Context, reference string) (none ocispec.Descriptor, err error) {
	const maxManifest = 4 << 20
	descriptor, body, err := r.remote.FetchReference(ctx, reference)
	if err != nil {
		return none, err
	}
	defer body.Close()
	if descriptor.Size > maxManifest {
		return none, fmt.Errorf("its manifest is larger than %d bytes", maxManifest)
	}
	text, err := content.ReadAll(body, descriptor)
	if err != nil {
		return none, err
	}
	var manifest ocispec.Manifest
	if err := json.Unmarshal(text, &manifest); err != nil {
		return none, fmt.Errorf("its manifest: %w", err)
	}
	at := slices.IndexFunc(manifest.Layers, func(layer ocispec.Descriptor) bool {
		return layer.MediaType == "application/vnd.cncf.helm.chart.content.v1.tar+gzip" || layer.MediaType == "application/tar+gzip"
	})
	if at < 0 {
		return none, errors.New("what the registry has there is not a Helm chart")
	}
	return manifest.Layers[at], nil
}
