package fetch

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/http"
	"net/url"
	"os"
	"path"
	"slices"
	"strings"

	"oras.land/oras-go/v2/registry/remote/auth"
	"sigs.k8s.io/yaml"

	"github.com/cmpkit/cmpkit/stages/internal/textfile"
)

// projects limits an entry to some Argo CD projects. Nil, for no such key, means all.
type projects []string

// UnmarshalJSON takes null for none: that is what is left once the last is commented out.
func (p *projects) UnmarshalJSON(text []byte) error {
	var names []string
	err := yaml.Unmarshal(text, &names)
	*p = append(projects{}, names...)
	return err
}

func (p projects) include(project string) bool { return p == nil || slices.Contains(p, project) }

// A repository is an entry of repositories.yaml.
type repository struct {
	Name     string   `json:"name"`
	URL      string   `json:"url"`
	Username string   `json:"username"`
	Password string   `json:"password"`
	CAFile   string   `json:"caFile"`
	CertFile string   `json:"certFile"`
	KeyFile  string   `json:"keyFile"`
	Insecure bool     `json:"insecure_skip_tls_verify"`
	Projects projects `json:"projects"`
	// PassCredentials has no effect: credentials go only to their own host.
	PassCredentials bool `json:"pass_credentials_all"`

	url *url.URL
}

type repositories []*repository

// readConfig reads a file for each download, so that a changed Secret needs no restart.
func readConfig(name string) ([]byte, error) {
	text, err := os.ReadFile(name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return textfile.Decode(text), nil
}

// errConfig leaves out the parser's words, which can quote a password, unless they
// only name a key. An unknown key is an error because it may be a misspelt "projects".
func errConfig(name string, err error) error {
	if _, key, found := strings.Cut(err.Error(), "json: unknown field "); found {
		return fmt.Errorf("the sidecar's %s has the unknown key %s", name, key)
	}
	return fmt.Errorf("the sidecar's %s is not in Helm's format, or its projects are not a list", name)
}

func (p policy) repositories() (repositories, error) {
	text, err := readConfig(p.RepositoryConfig)
	if err != nil {
		return nil, err
	}
	var file struct {
		APIVersion   string       `json:"apiVersion"`
		Generated    string       `json:"generated"`
		Repositories repositories `json:"repositories"`
	}
	if err := yaml.UnmarshalStrict(text, &file); err != nil {
		return nil, errConfig(p.RepositoryConfig, err)
	}
	listed := slices.DeleteFunc(file.Repositories, func(r *repository) bool { return r == nil })
	for _, r := range listed {
		if r.url, err = url.Parse(r.URL); err != nil || r.url.Host == "" {
			return nil, fmt.Errorf("the sidecar's repository %q has no valid URL", r.Name)
		}
	}
	return listed, nil
}

func (rs repositories) of(project string) repositories {
	return slices.DeleteFunc(slices.Clone(rs), func(r *repository) bool { return !r.Projects.include(project) })
}

// covering returns the entry with the longest URL that u is at or below.
func (rs repositories) covering(u *url.URL) (best *repository) {
	dir := func(u *url.URL) string { return strings.TrimSuffix(path.Clean("/"+u.Path), "/") + "/" }
	for _, r := range rs {
		if origin(r.url) == origin(u) && strings.HasPrefix(dir(u), dir(r.url)) && (best == nil || len(dir(r.url)) > len(dir(best.url))) {
			best = r
		}
	}
	return best
}

func (r *repository) transport() (http.RoundTripper, error) {
	if r.CAFile == "" && r.CertFile == "" && !r.Insecure {
		return http.DefaultTransport, nil
	}
	config := &tls.Config{InsecureSkipVerify: r.Insecure}
	if r.CAFile != "" {
		authorities, err := os.ReadFile(r.CAFile)
		if err != nil {
			return nil, err
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(authorities) {
			return nil, fmt.Errorf("%s holds no certificate", r.CAFile)
		}
	}
	if r.CertFile != "" {
		certificate, err := tls.LoadX509KeyPair(r.CertFile, r.KeyFile)
		if err != nil {
			return nil, err
		}
		config.Certificates = []tls.Certificate{certificate}
	}
	return &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: config, DisableKeepAlives: true}, nil
}

// A login is an entry of the registry config's "auths".
type login struct {
	Auth          string   `json:"auth"`
	Username      string   `json:"username"`
	Password      string   `json:"password"`
	IdentityToken string   `json:"identitytoken"`
	RegistryToken string   `json:"registrytoken"`
	Email         string   `json:"email"`
	ServerAddress string   `json:"serveraddress"`
	Projects      projects `json:"projects"`
}

// login returns a project's credential for a registry. Credential helpers are
// programs, and are not run.
func (p policy) login(project, host string) (auth.Credential, error) {
	text, err := readConfig(p.RegistryConfig)
	if err != nil || len(text) == 0 {
		return auth.EmptyCredential, err
	}
	var file struct {
		Auths map[string]json.RawMessage `json:"auths"`
	}
	if err := json.Unmarshal(text, &file); err != nil {
		return auth.EmptyCredential, errConfig(p.RegistryConfig, err)
	}
	for _, key := range slices.Sorted(maps.Keys(file.Auths)) {
		if registryHost(key) != registryHost(host) {
			continue
		}
		var l login
		if err := yaml.UnmarshalStrict(file.Auths[key], &l); err != nil {
			return auth.EmptyCredential, errConfig(p.RegistryConfig, err)
		}
		if !l.Projects.include(project) {
			continue
		}
		if l.Auth != "" {
			pair, err := base64.StdEncoding.DecodeString(l.Auth)
			if err != nil {
				return auth.EmptyCredential, fmt.Errorf("in the sidecar's %s, the auth of %s is not base64", p.RegistryConfig, host)
			}
			l.Username, l.Password, _ = strings.Cut(string(pair), ":")
		}
		return auth.Credential{Username: l.Username, Password: l.Password, RefreshToken: l.IdentityToken, AccessToken: l.RegistryToken}, nil
	}
	return auth.EmptyCredential, nil
}

// registryHost undoes the ways in which Docker's tools write a registry's name.
func registryHost(key string) string {
	host, _, _ := strings.Cut(strings.TrimPrefix(strings.TrimPrefix(strings.ToLower(key), "https://"), "http://"), "/")
	if host == "index.docker.io" || host == "registry-1.docker.io" {
		return "docker.io"
	}
	return host
}
