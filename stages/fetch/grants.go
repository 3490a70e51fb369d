package fetch

import (
	"os"
	"path/filepath"

	"github.com/cmpkit/cmpkit/cmp"
	"github.com/cmpkit/cmpkit/stages/internal/volume"
)

// Grants returns what [Fetcher.Chart] and [Fetcher.File] need in the sandbox: the
// network, the credentials and the settings. All of it is the worker's, and no command's.
func (f *Fetcher) Grants() cmp.Grants {
	// A bad setting or file is reported by each download.
	p, _ := f.policy()
	worker := cmp.Access{Variables: []string{variablePrefix + "*"}}
	if p.Off {
		return cmp.Grants{Worker: worker}
	}
	worker.Network = true
	worker.Variables = append(worker.Variables,
		"HELM_REPOSITORY_CONFIG", "HELM_REGISTRY_CONFIG", "HELM_CONFIG_HOME", "XDG_CONFIG_HOME", "HOME", "SSL_CERT_FILE", "SSL_CERT_DIR",
		"HTTPS_PROXY", "HTTP_PROXY", "NO_PROXY", "https_proxy", "http_proxy", "no_proxy")
	files := []string{p.RepositoryConfig, p.RegistryConfig, os.Getenv("SSL_CERT_FILE")}
	listed, _ := p.repositories()
	for _, r := range listed {
		files = append(files, r.CAFile, r.CertFile, r.KeyFile)
	}
	worker.Read = filepath.SplitList(os.Getenv("SSL_CERT_DIR"))
	for _, file := range files {
		worker.Read = append(worker.Read, volume.Of(file))
	}
	return cmp.Grants{Worker: worker}
}
