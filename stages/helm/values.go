package helm

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/strvals"

	"github.com/cmpkit/cmpkit/cmp"
	"github.com/cmpkit/cmpkit/stages/fetch"
	"github.com/cmpkit/cmpkit/stages/internal/buildenv"
	"github.com/cmpkit/cmpkit/stages/internal/chart"
	"github.com/cmpkit/cmpkit/stages/internal/repofile"
)

// valueSources reads the values that an Application names.
type valueSources struct {
	req     *cmp.Request
	tree    repofile.Tree
	fetcher *fetch.Fetcher
}

// merge follows Argo CD's precedence, weakest first.
func (v valueSources) merge(ctx context.Context, s settings) (values map[string]any, err error) {
	files, err := v.expand(s.ValueFiles, s.IgnoreMissing)
	if err != nil {
		return nil, fmt.Errorf("value-files: %w", err)
	}
	for _, file := range files {
		text, err := v.read(ctx, file)
		if s.IgnoreMissing && !file.Remote && errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err == nil {
			values, err = chart.MergeValues(values, v.show(file), text)
		}
		if err != nil {
			return nil, fmt.Errorf("value-files: %w", err)
		}
	}
	if values, err = chart.MergeValues(values, "values", []byte(s.Values)); err != nil {
		return nil, err
	}
	return values, errors.Join(
		each("set", s.Set, func(key, value string) error {
			return strvals.ParseInto(key+"="+escapeCommas(buildenv.Expand(v.req, value)), values)
		}),
		each("set-string", s.SetString, func(key, value string) error {
			return strvals.ParseIntoString(key+"="+escapeCommas(buildenv.Expand(v.req, value)), values)
		}),
		each("set-file", s.SetFile, func(key, name string) error {
			file, err := v.tree.Locate(v.req, name, false)
			if err != nil {
				return err
			}
			text, err := v.read(ctx, file)
			if err != nil {
				return err
			}
			// The path stays out of Helm's syntax, so a key cannot name another file.
			return strvals.ParseIntoFile(key+"=file", values, func([]rune) (any, error) { return string(text), nil })
		}),
	)
}

// each goes in the order of the keys, so that a.b wins over a. Argo CD's order is random.
func each(parameter string, entries map[string]string, set func(key, value string) error) error {
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		if err := set(key, entries[key]); err != nil {
			return fmt.Errorf("%s %s: %w", parameter, key, err)
		}
	}
	return nil
}

// escapeCommas keeps a value whole, unless it is a list in braces.
func escapeCommas(value string) string {
	if strings.HasPrefix(value, "{") && strings.HasSuffix(value, "}") {
		return value
	}
	return commas.Replace(value)
}

var commas = strings.NewReplacer(`\,`, `\,`, `,`, `\,`)
