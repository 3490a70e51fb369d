package redact

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// spellings returns the forms in which programs print a value.
func spellings(value string) []string {
	if value = strings.TrimSpace(value); value == "" {
		return nil
	}
	all := append(base64Spellings(value), value)
	if !strings.ContainsFunc(value, needsEscaping) {
		return all
	}
	// JSON is often quoted again, as $ARGOCD_APP_PARAMETERS is under "set -x".
	for _, text := range distinct(append(jsonSpellings(value), value)) {
		all = append(all, quotedSpellings(text)...)
	}
	query := url.QueryEscape(value)
	all = append(all, query, strings.ReplaceAll(query, "+", "%20"), url.PathEscape(value), url.User(value).String())
	if strings.Contains(value, "\n") {
		for line := range strings.Lines(value) {
			if line = strings.TrimSpace(line); len(line) >= 2*shortValue {
				all = append(all, line)
			}
		}
	}
	return distinct(all)
}

func needsEscaping(r rune) bool {
	return r >= utf8.RuneSelf || r != '-' && r != '.' && !isWordAt(string(r), 0)
}

func distinct(texts []string) []string {
	slices.Sort(texts)
	return slices.Compact(texts)
}

func unquoted(text string) string { return text[1 : len(text)-1] }

// jsonSpellings are Go's, which escapes & < >; jq's; and Python's, all in ASCII.
func jsonSpellings(value string) []string {
	var goes, plain, ascii strings.Builder
	for _, into := range []*strings.Builder{&goes, &plain} {
		encoder := json.NewEncoder(into)
		encoder.SetEscapeHTML(into == &goes)
		_ = encoder.Encode(value) // A string always encodes.
	}
	inner := unquoted(strings.TrimSpace(plain.String()))
	for _, unit := range utf16.Encode([]rune(inner)) {
		if unit < utf8.RuneSelf {
			ascii.WriteByte(byte(unit))
		} else {
			fmt.Fprintf(&ascii, `\u%04x`, unit)
		}
	}
	return []string{unquoted(strings.TrimSpace(goes.String())), inner, ascii.String()}
}

// quotedSpellings are a text as it stands within Go's, a shell's or YAML's quotes.
func quotedSpellings(text string) []string {
	quoted := unquoted(strconv.Quote(text))
	return []string{
		text, quoted,
		strings.ReplaceAll(text, "'", `'\''`), strings.ReplaceAll(text, "'", `'"'"'`), strings.ReplaceAll(text, "'", "''"),
		backslashed(text, "\"$`\\"), backslashed(text, " !\"$&'()*,;<>?[\\]^`{|}"),
		backslashed(strings.ReplaceAll(quoted, `\"`, `"`), "'"),
	}
}

func backslashed(text, special string) string {
	if !strings.ContainsAny(text, special) {
		return text
	}
	var escaped strings.Builder
	for _, c := range []byte(text) {
		if strings.IndexByte(special, c) >= 0 {
			escaped.WriteByte('\\')
		}
		escaped.WriteByte(c)
	}
	return escaped.String()
}

// base64Spellings are the value encoded alone, and the characters that it alone
// decides at each of the three places that it can have within a longer text.
func base64Spellings(value string) (all []string) {
	if len(value) < shortValue {
		return nil
	}
	for _, encoding := range []*base64.Encoding{base64.StdEncoding, base64.URLEncoding} {
		for before := range 3 {
			encoded := encoding.EncodeToString([]byte("\x00\x00"[:before] + value))
			if before == 0 {
				all = append(all, encoded)
			}
			all = append(all, encoded[(8*before+5)/6:8*(before+len(value))/6])
		}
		if !slices.ContainsFunc(all, func(text string) bool { return strings.ContainsAny(text, "+/") }) {
			break
		}
	}
	return all
}
