package askpass

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// loginVariable names a file that stands in for the repo server's socket.
const loginVariable = "CMPKIT_ASKPASS_LOGIN"

// namedFiles find the paths in the variables that Argo CD writes.
var namedFiles = []*regexp.Regexp{
	regexp.MustCompile(`^GIT_SSH_COMMAND=ssh -i (/\S+)`),
	regexp.MustCompile(`^GIT_SSH_COMMAND=[^']* -o UserKnownHostsFile=(/\S+)`),
	regexp.MustCompile(`^GIT_SSL_(?:CERT|KEY|CAINFO)=(/.+)`),
}

// A Bundle is what a request's credentials refer to, for a process in the sandbox,
// which can reach neither the repo server's socket nor the directory of everyone's keys.
type Bundle struct {
	// Files holds the keys and certificates by their paths.
	Files map[string][]byte
	// Authorities holds the private certificate authorities by their hosts.
	Authorities map[string][]byte
	Login       login
}

type login struct{ Username, Password, Error string }

// Bundle gathers what it can. A file that it cannot read is for git to miss.
func (c Credentials) Bundle(ctx context.Context) Bundle {
	b := Bundle{Files: make(map[string][]byte), Authorities: make(map[string][]byte)}
	for host, path := range c.authorities() {
		b.Authorities[host], _ = os.ReadFile(path)
	}
	for _, entry := range c {
		for _, pattern := range namedFiles {
			if found := pattern.FindStringSubmatch(entry); found != nil && found[1] != os.DevNull {
				if content, err := os.ReadFile(found[1]); err == nil {
					b.Files[found[1]] = content
				}
			}
		}
	}
	if c.UsesAskpass() {
		var err error
		if b.Login.Username, b.Login.Password, err = c.Fetch(ctx); err != nil {
			b.Login.Error = err.Error()
		}
	}
	return b
}

// Unpack writes a bundle into dir, and returns credentials that need nothing else.
func (c Credentials) Unpack(b Bundle, dir string) (Credentials, error) {
	c = slices.Clone(c)
	var errs []error
	write := func(content []byte) string {
		path := filepath.Join(dir, fmt.Sprint(len(errs)))
		errs = append(errs, os.WriteFile(path, content, 0o600))
		return path
	}
	for i := range c {
		for _, pattern := range namedFiles {
			if at := pattern.FindStringSubmatchIndex(c[i]); at != nil {
				if content, found := b.Files[c[i][at[2]:at[3]]]; found {
					c[i] = c[i][:at[2]] + spell(write(content), c[i]) + c[i][at[3]:]
				}
			}
		}
	}
	if c.UsesAskpass() {
		text, _ := json.Marshal(b.Login)
		c = append(c, loginVariable+"="+write(text))
	}
	authorities := filepath.Join(dir, "authorities")
	errs = append(errs, os.MkdirAll(authorities, 0o700))
	for host, content := range b.Authorities {
		errs = append(errs, os.WriteFile(filepath.Join(authorities, host), content, 0o600))
	}
	return append(c, authoritiesVariable+"="+authorities), errors.Join(errs...)
}

// spell quotes a path for GIT_SSH_COMMAND, which a shell reads.
func spell(path, entry string) string {
	if !strings.HasPrefix(entry, "GIT_SSH_COMMAND=") {
		return path
	}
	return shellSpecial.ReplaceAllString(path, `\$0`)
}

var shellSpecial = regexp.MustCompile(`[^\w/.-]`)

func readLogin(path string) (username, password string, err error) {
	var l login
	text, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(text, &l)
	}
	if err == nil && l.Error != "" {
		err = errors.New(l.Error)
	}
	return l.Username, l.Password, err
}
