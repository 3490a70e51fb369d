package fetch

import (
	"os"
	"path/filepath"

	"github.com/cmpkit/cmpkit/cmp"
	"github.com/cmpkit/cmpkit/stages/internal/volume"
)

// GitGrants returns what [Fetcher.Git] needs in the sandbox, with [Fetcher.Grants].
// git gets the network, its own settings, and Argo CD's certificates and known hosts.
func (f *Fetcher) GitGrants() cmp.Grants {
	grants := f.Grants()
	if p, _ := f.policy(); p.Off {
		return grants
	}
	grants.Commands = cmp.Access{
		Network: true,
		Variables: []string{
			"GIT_CONFIG_*", "GIT_SSL_*", "GIT_SSH*", "SSL_CERT_FILE", "SSL_CERT_DIR",
			"HTTPS_PROXY", "HTTP_PROXY", "NO_PROXY", "https_proxy", "http_proxy", "no_proxy",
		},
		Read: append(filepath.SplitList(os.Getenv("SSL_CERT_DIR")), "/app/config/ssh", "/app/config/tls"),
	}
	for _, name := range []string{"GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_SSL_CAINFO", "GIT_SSL_CAPATH", "SSL_CERT_FILE"} {
		grants.Commands.Read = append(grants.Commands.Read, volume.Of(os.Getenv(name)))
	}
	return grants
}
