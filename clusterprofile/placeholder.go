package clusterprofile

import (
	"maps"
	"regexp"
	"slices"
	"strings"
)

// The placeholders that a provider's arguments may hold. They look like Go
// templates, but are matched as plain text.
const (
	placeholderName   = "{{ .ClusterProfileName }}"
	placeholderServer = "{{ .ClusterProfileServer }}"
)

// anyPlaceholder also matches one that is left unclosed.
var anyPlaceholder = regexp.MustCompile(`\{\{[^{}]*\}{0,2}`)

// expandArgs makes one pass, so a value is never searched for placeholders.
func expandArgs(args []string, profileName, server string) []string {
	replacer := strings.NewReplacer(placeholderName, profileName, placeholderServer, server)
	expanded := make([]string, len(args))
	for i, arg := range args {
		expanded[i] = replacer.Replace(arg)
	}
	return expanded
}

// strayPlaceholders returns those that would reach the command as written.
func strayPlaceholders(provider Provider) []string {
	texts := append(expandArgs(provider.Args, "", ""), provider.Command)
	var strays []string
	for _, text := range slices.AppendSeq(texts, maps.Values(provider.Env)) {
		strays = append(strays, anyPlaceholder.FindAllString(text, -1)...)
	}
	slices.Sort(strays)
	return slices.Compact(strays)
}
