package vault

import (
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"

	"github.com/hashicorp/vault/api"

	"github.com/cmpkit/cmpkit/cmp"
	"github.com/cmpkit/cmpkit/stages/internal/policy"
	"github.com/cmpkit/cmpkit/stages/internal/vaultclient"
)

// A Store is a source of secrets. The [Stage] applies the policy's paths before it
// asks, and masks the values that it uses.
//
// In the sandbox, a store that needs variables, files or the network says so with
// a method
//
//	Grants() cmp.Grants
type Store interface {
	// Read returns one secret's keys and values, which may be of any type that
	// marshals to JSON. It is called concurrently, and once in a render for each Ref.
	Read(ctx context.Context, req *cmp.Request, ref Ref) (map[string]any, error)
}

// ErrNotFound is for a [Store] to return, or wrap, when there is no such secret.
// The stage then goes on, to report all that is missing at once.
var ErrNotFound = errors.New("there is no such secret")

// A Ref names a secret. It comes from a repository, and so is untrusted.
type Ref struct {
	// Path has no slash at either end, and no ".", ".." or empty part.
	Path string
	// Version is empty for the latest.
	Version string
	// KVVersion is the object's annotation avp.kubernetes.io/kv-version, if any.
	KVVersion string
}

// String is for messages.
func (r Ref) String() string {
	if r.Version == "" {
		return r.Path
	}
	return r.Path + " version " + r.Version
}

// keyValue is Vault's KV engine. Like argocd-vault-plugin, it takes API paths.
type keyValue struct{ project *policy.Project }

// systemPath matches the mounts that hold Vault's own tokens and logins.
var systemPath = regexp.MustCompile(`(?i)^(auth|sys|identity|cubbyhole)(/|$)|/auth/token/lookup(-self)?$`)

func (s keyValue) Read(ctx context.Context, req *cmp.Request, ref Ref) (map[string]any, error) {
	engine := ref.KVVersion
	if engine == "" {
		engine = os.Getenv("AVP_KV_VERSION")
	}
	switch backend := os.Getenv("AVP_TYPE"); {
	case backend != "" && backend != "vault":
		return nil, fmt.Errorf("AVP_TYPE is %q, and this plugin has only vault", backend)
	case engine != "" && engine != "1" && engine != "2":
		return nil, fmt.Errorf("the KV version is %q, not 1 or 2", engine)
	case systemPath.MatchString(ref.Path):
		return nil, errors.New("that is one of Vault's own paths, which a manifest may not read")
	}
	var query map[string][]string
	if engine != "1" && ref.Version != "" {
		query = map[string][]string{"version": {ref.Version}}
	}
	var secret *api.Secret
	err := vaultclient.Do(ctx, req, s.project, vaultclient.Address(), func(ctx context.Context, client *api.Client) (err error) {
		secret, err = client.Logical().ReadWithDataWithContext(ctx, ref.Path, query)
		return err
	})
	switch {
	case err != nil:
		return nil, err
	case secret == nil:
		return nil, ErrNotFound
	case len(secret.Data) == 0 && len(secret.Warnings) > 0:
		return nil, fmt.Errorf("%w; a KV 2 path has /data/ after its mount", ErrNotFound)
	case engine == "1":
		return secret.Data, nil
	}
	data, present := secret.Data["data"]
	values, isMap := data.(map[string]any)
	switch {
	case present && data == nil:
		return nil, fmt.Errorf("%w; that version was deleted", ErrNotFound)
	case !isMap:
		return nil, errors.New("it is not a KV 2 secret; for KV 1, set AVP_KV_VERSION or the annotation " + kvVersionAnnotation + " to 1")
	}
	return values, nil
}
