package telemetry

import (
	"encoding/csv"
	"strings"

	"github.com/go-logr/logr"
)

// pairs is a repeatable flag that lists keys and values. It is parsed after the
// command line, and never shows its text, because a header is often a secret.
type pairs struct {
	flag, separator string
	texts           []string
}

func (p *pairs) String() string { return "" }

func (p *pairs) Set(text string) error {
	p.texts = append(p.texts, text)
	return nil
}

// parse logs and skips a malformed item. The stock sidecar starts in spite of
// one, and a sidecar that does not start stops the whole repo server.
func (p *pairs) parse(log logr.Logger) map[string]string {
	parsed := make(map[string]string)
	position := 0
	for _, text := range p.texts {
		for _, item := range p.split(strings.TrimSpace(text)) {
			position++
			key, value, found := strings.Cut(item, p.separator)
			if key = strings.TrimSpace(key); !found || key == "" {
				log.Error(nil, "skipping an item of "+p.flag+" that is not key"+p.separator+"value", "item", position)
				continue
			}
			parsed[key] = strings.TrimSpace(value)
		}
	}
	return parsed
}

// split follows pflag, as the stock sidecar does: a CSV record, except that a
// lone key=value may hold commas unquoted.
func (p *pairs) split(text string) []string {
	if p.separator == "=" && strings.Count(text, "=") == 1 {
		return []string{strings.Trim(text, `"`)}
	}
	reader := csv.NewReader(strings.NewReader(text))
	reader.LazyQuotes, reader.TrimLeadingSpace, reader.FieldsPerRecord = true, true, -1
	// With those settings no text is malformed.
	records, _ := reader.ReadAll()
	var items []string
	for _, record := range records {
		items = append(items, record...)
	}
	return items
}
