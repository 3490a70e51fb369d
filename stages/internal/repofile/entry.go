package repofile

import (
	"fmt"
	"net/url"
	"regexp"
	"strings"

	"github.com/cmpkit/cmpkit/cmp"
	"github.com/cmpkit/cmpkit/stages/internal/buildenv"
)

// An Entry is a name among the request's files, a pattern for such names, or a URL.
type Entry struct {
	Name         string
	Glob, Remote bool
}

// literal keeps the name of the app's directory from being read as a pattern.
var literal = strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`, `{`, `\{`, `}`, `\}`)

// otherSource matches how a multi-source Application names a file of another source.
var otherSource = regexp.MustCompile(`^\$([\w-]+)/`)

// Locate finds an entry of a list of value files, as Argo CD does.
func (t Tree) Locate(req *cmp.Request, entry string, globs bool) (Entry, error) {
	// As a variable it would be empty, and the file be sought in the wrong repository.
	if ref := otherSource.FindStringSubmatch(entry); ref != nil && !strings.HasPrefix(ref[1], "ARGOCD_APP_") {
		return Entry{}, fmt.Errorf("%s is in another source, and Argo CD sends a plugin only its own", entry)
	}
	entry = buildenv.Expand(req, entry)
	if u, err := url.Parse(entry); err == nil && u.Scheme != "" {
		if u.Scheme != "https" && u.Scheme != "http" {
			return Entry{}, fmt.Errorf("the URL scheme %q is not allowed", u.Scheme)
		}
		return Entry{Name: entry, Remote: true}, nil
	}
	dir, glob := req.AppPath(), globs && strings.ContainsAny(entry, "*?[")
	if glob {
		dir = literal.Replace(dir)
	}
	name, err := t.Resolve(dir, entry)
	return Entry{Name: name, Glob: glob}, err
}
