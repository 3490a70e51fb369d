package sops

import (
	"bytes"
	"context"
	"encoding/base64"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/cmpkit/cmpkit/cmp"
	"github.com/cmpkit/cmpkit/cmp/objects"
)

// marker starts every value that sops has encrypted.
const marker = "ENC[AES256_GCM,data:"

// encryptedValue asks for more than the marker, which a description may quote.
var encryptedValue = regexp.MustCompile(regexp.QuoteMeta(marker) + `[\w+/=\\]*,iv:[\w+/=\\]{16}`)

// encodedMarkers are the marker in base64, at each of the three alignments.
var encodedMarkers = func() (all []string) {
	for skip := range 3 {
		all = append(all, base64.StdEncoding.EncodeToString([]byte(marker[skip:skip+18])))
	}
	return all
}()

func hasCiphertext(text []byte) bool {
	return bytes.Contains(text, []byte(marker)) && encryptedValue.Match(text)
}

func isCiphertext(text string) bool {
	if len(text) < len(marker) {
		return false
	}
	if strings.Contains(text, marker) && encryptedValue.MatchString(text) {
		return true
	}
	// Kustomize breaks long base64 into lines.
	text = strings.ReplaceAll(text, "\n", "")
	return slices.ContainsFunc(encodedMarkers, func(encoded string) bool { return strings.Contains(text, encoded) })
}

// refuseCiphertext is the last stage. It catches what came from a remote base, a
// packed chart or a parameter, and values that were cut from their file.
type refuseCiphertext struct{}

func (refuseCiphertext) Describe() cmp.StageInfo { return cmp.StageInfo{Name: "sops"} }

func (refuseCiphertext) Process(_ context.Context, _ *cmp.Request, in cmp.Manifests) (cmp.Manifests, error) {
	for _, object := range in {
		if field, found := findCiphertext(object); found {
			return nil, fmt.Errorf("%s has sops ciphertext in %s. Only a whole sops file in the app's own repository is decrypted: "+
				"a manifest, a value file, a file for set-file, or one that a kustomization names", objects.Identify(object), field[1:])
		}
	}
	return in, nil
}

// findCiphertext returns the first such field in name order, after a dot.
func findCiphertext(value any) (field string, found bool) {
	switch value := value.(type) {
	case string:
		return "", isCiphertext(value)
	case []any:
		for at, item := range value {
			if below, found := findCiphertext(item); found {
				return "." + strconv.Itoa(at) + below, true
			}
		}
	case cmp.Object:
		for key, item := range value {
			if below, has := findCiphertext(item); (has || isCiphertext(key)) && (!found || "."+key+below < field) {
				field, found = "."+key+below, true
			}
		}
	}
	return field, found
}
