// Package fetch downloads what an app depends on, within the bounds that the
// sidecar's operator has set.
//
//	var fetcher *fetch.Fetcher // nil takes its settings from the sidecar's variables
//	download, err := fetcher.Chart(ctx, req, fetch.Chart{
//		Repository: "oci://registry.example.com/charts", Name: "redis", Version: "20.1.0",
//	})
//
// It links neither Helm nor Kubernetes' libraries.
package fetch

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/cmpkit/cmpkit/stages/internal/startenv"
)

// A Fetcher holds the operator's settings. The zero value fetches from any host,
// but not over plain HTTP. Its methods are safe for concurrent use.
//
// A nil Fetcher works too, and takes each setting from the variable that is named
// beside it, after the prefix ARGOCD_CMP_SERVER_.
type Fetcher struct {
	// Off refuses every download, even one that is cached. FETCH=false.
	Off bool
	// Hosts, if there are any, are the only ones to connect to, after a redirect too.
	// An entry is a name, or *.example.com for all below one. Without a :port it
	// stands for every port. FETCH_HOSTS, with commas.
	Hosts []string
	// PlainHTTP allows http:// URLs, and registries that have no TLS. FETCH_PLAIN_HTTP.
	PlainHTTP bool
	// MaxSize bounds a download, in bytes. Zero means 100 MiB. FETCH_MAX_MB, in MiB.
	MaxSize int64
	// Timeout bounds a download. Zero means a minute. FETCH_TIMEOUT.
	Timeout time.Duration

	// RepositoryConfig is Helm's repositories.yaml, and RegistryConfig its
	// registry/config.json. Empty means where Helm looks on Linux, which
	// HELM_REPOSITORY_CONFIG and HELM_REGISTRY_CONFIG can change. An entry of either
	// that has a list "projects" serves only those Argo CD projects.
	RepositoryConfig, RegistryConfig string
}

// A Download is what was fetched.
type Download struct {
	Data []byte
	// Version is a chart's exact version.
	Version string
	// Pinned means that the request named one fixed thing, which is now in the tenant's
	// cache. Otherwise the same request may give something else tomorrow, and the
	// fetcher has called [cmp.Request.NoReuse].
	Pinned bool
}

const variablePrefix = "ARGOCD_CMP_SERVER_FETCH"

// A policy is a Fetcher with nothing left to a default. Every download starts
// with one, and asks its allow before it looks in a cache or connects.
type policy Fetcher

func (f *Fetcher) policy() (policy, error) {
	var p policy
	var err error
	if f == nil {
		p, err = policyFromVariables()
	} else {
		p = policy(*f)
	}
	if p.MaxSize <= 0 {
		p.MaxSize = 100 << 20
	}
	if p.Timeout <= 0 {
		p.Timeout = time.Minute
	}
	if p.RepositoryConfig == "" {
		p.RepositoryConfig = helmConfig("HELM_REPOSITORY_CONFIG", "repositories.yaml")
	}
	if p.RegistryConfig == "" {
		p.RegistryConfig = helmConfig("HELM_REGISTRY_CONFIG", "registry/config.json")
	}
	return p, err
}

func policyFromVariables() (p policy, err error) {
	on, megabytes := true, 0
	err = errors.Join(
		variable("", "true or false", strconv.ParseBool, &on),
		variable("_PLAIN_HTTP", "true or false", strconv.ParseBool, &p.PlainHTTP),
		variable("_MAX_MB", "a whole number", strconv.Atoi, &megabytes),
		variable("_TIMEOUT", "a duration such as 30s", time.ParseDuration, &p.Timeout),
	)
	p.Off, p.MaxSize = !on, int64(megabytes)<<20
	p.Hosts = strings.Fields(strings.ReplaceAll(startenv.Get(variablePrefix+"_HOSTS"), ",", " "))
	return p, err
}

func variable[T any](suffix, expected string, parse func(string) (T, error), into *T) (err error) {
	text := startenv.Get(variablePrefix + suffix)
	if text == "" {
		return nil
	}
	if *into, err = parse(text); err != nil {
		return fmt.Errorf("the sidecar's %s%s is %q, and must be %s", variablePrefix, suffix, text, expected)
	}
	return nil
}

// helmConfig returns the path of one of Helm's files, or nothing if there is no home.
func helmConfig(variable, name string) string {
	for _, place := range [][2]string{
		{variable, ""}, {"HELM_CONFIG_HOME", name}, {"XDG_CONFIG_HOME", "helm/" + name}, {"HOME", ".config/helm/" + name},
	} {
		if start := os.Getenv(place[0]); start != "" {
			return filepath.Join(start, place[1])
		}
	}
	return ""
}

var defaultPorts = map[string]string{"https": "443", "http": "80", "ssh": "22"}

// allow returns an error unless the operator lets us connect to an https, http or ssh URL.
func (p policy) allow(u *url.URL) error {
	switch {
	case p.Off:
		return errors.New("the sidecar's operator has turned fetching off")
	case defaultPorts[u.Scheme] == "":
		return fmt.Errorf("the URL scheme %q is not allowed", u.Scheme)
	case u.Hostname() == "":
		return errors.New("the URL has no host")
	case u.Scheme == "http" && !p.PlainHTTP:
		return fmt.Errorf("%s is plain HTTP, which the sidecar's operator has not allowed (%s_PLAIN_HTTP)", origin(u), variablePrefix)
	case len(p.Hosts) > 0 && !slices.ContainsFunc(p.Hosts, func(entry string) bool { return matchesHost(entry, u) }):
		return fmt.Errorf("%s is not among the hosts that the sidecar's operator allows (%s_HOSTS)", u.Host, variablePrefix)
	}
	return nil
}

func matchesHost(entry string, u *url.URL) bool {
	listed, host := url.URL{Host: strings.ToLower(entry)}, strings.ToLower(u.Hostname())
	if listed.Port() != "" && listed.Port() != port(u) {
		return false
	}
	if domain, wild := strings.CutPrefix(listed.Hostname(), "*."); wild {
		return strings.HasSuffix(host, "."+domain)
	}
	return host == listed.Hostname()
}

func port(u *url.URL) string {
	if u.Port() != "" {
		return u.Port()
	}
	return defaultPorts[u.Scheme]
}

// origin is what two URLs must share for one's credentials to go to the other.
func origin(u *url.URL) string {
	return u.Scheme + "://" + net.JoinHostPort(strings.ToLower(u.Hostname()), port(u))
}

// bounded runs one download under the time limit.
func (p policy) bounded(ctx context.Context, download func(context.Context) error) error {
	limited, cancel := context.WithTimeout(ctx, p.Timeout)
	defer cancel()
	err := download(limited)
	if err != nil && limited.Err() != nil && ctx.Err() == nil {
		return fmt.Errorf("the download took more than %s (%s_TIMEOUT)", p.Timeout, variablePrefix)
	}
	return err
}

func (p policy) errTooLarge() error {
	return fmt.Errorf("the download is larger than %d bytes (%s_MAX_MB)", p.MaxSize, variablePrefix)
}
