package redact_test

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/cmpkit/cmpkit/internal/redact"
)

func TestText(t *testing.T) {
	long := strings.Repeat("ab", 150)
	for _, c := range []struct {
		text, want string
		values     []string
	}{
		{"a hunter2, xhunter2x", "a ***, x***x", []string{"hunter2", ""}},
		{"abcdef", "***", []string{"abcd", "cdef"}},
		{`got "1", line 12, v1`, `got "***", line 12, v1`, []string{"1"}},
		{`got "a\"b\tc"`, `got "***"`, []string{"a\"b\tc"}},
		{"bad line: second line", "bad line: ***", []string{"first line\nsecond line\n"}},
		{fmt.Sprintf("got %.200q", long), `got "***"`, []string{long}},
	} {
		assert.Equal(t, c.want, redact.Text(c.text, c.values))
	}
}

func TestAMaskedErrorKeepsItsCause(t *testing.T) {
	var set redact.Set
	set.Add("hunter2")
	err := set.Error(fmt.Errorf("hunter2: %w", io.EOF))
	assert.EqualError(t, err, "***: EOF")
	assert.ErrorIs(t, err, io.EOF)
}

func TestFromEnviron(t *testing.T) {
	assert.Equal(t, []string{"value1", "value2", "value3", "value4", "pa55"}, redact.FromEnviron([]string{
		"VAULT_TOKEN=value1", "AWS_SECRET_ACCESS_KEY=value2", "SOPS_AGE_KEY=value3", "db_password=value4", "HTTPS_PROXY=http://user:pa55@proxy",
		"PATH=/usr/bin", "SOPS_AGE_KEY_FILE=/keys", "USE_TOKEN=true", "AVP_AUTH_TYPE=token", "KEYBOARD=qwerty", "HELM_SECRETS_BACKEND=sops",
	}))
}

func TestHandlerMasksEveryPartOfARecord(t *testing.T) {
	var set redact.Set
	set.Add("hunter2")
	var out strings.Builder
	log := slog.New(redact.Handler(slog.NewJSONHandler(&out, nil), &set)).With("with", "hunter2").WithGroup("g")
	log.Info("hunter2", "err", errors.New("hunter2"), "map", map[string]string{"k": "hunter2"}, "bytes", []byte("hunter2"), slog.Group("in", "k", "hunter2"), "n", 7)
	assert.Contains(t, out.String(), `"msg":"***","with":"***","g":{"err":"***","map":"map[k:***]","bytes":"***","in":{"k":"***"},"n":7}}`)
}
