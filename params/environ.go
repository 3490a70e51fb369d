package params

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

const (
	parametersVariable = "ARGOCD_APP_PARAMETERS"
	variablePrefix     = "ARGOCD_ENV_"
)

// Environ returns what Argo CD sends for an Application's plugin block, as
// NAME=value: an ARGOCD_ENV_ entry for each variable, ARGOCD_APP_PARAMETERS,
// then the PARAM_ entries. Variables and map keys come in name order.
func Environ(values Values, variables map[string]string) []string {
	var environ []string
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		environ = append(environ, variablePrefix+name+"="+variables[name])
	}
	if len(values) == 0 {
		values = nil
	}
	encoded, _ := json.Marshal(values) // strings always marshal
	environ = append(environ, parametersVariable+"="+string(encoded))
	for _, value := range values {
		name := "PARAM_" + envName(value.Name)
		if value.String != nil {
			environ = append(environ, name+"="+*value.String)
		}
		for _, key := range slices.Sorted(maps.Keys(value.Map)) {
			environ = append(environ, name+"_"+envName(key)+"="+value.Map[key])
		}
		for i, item := range value.Array {
			environ = append(environ, name+"_"+strconv.Itoa(i)+"="+item)
		}
	}
	return environ
}

// FromEnviron reverses [Environ]. It reads the parameters from
// ARGOCD_APP_PARAMETERS, since PARAM_ names lose case and punctuation.
func FromEnviron(environ []string) (values Values, variables map[string]string, err error) {
	variables = make(map[string]string)
	var encoded string
	for _, entry := range environ {
		name, value, _ := strings.Cut(entry, "=")
		if name == parametersVariable {
			encoded = value
		} else if name, found := strings.CutPrefix(name, variablePrefix); found {
			variables[name] = value
		}
	}
	if encoded == "" {
		return nil, variables, nil
	}
	if err := json.Unmarshal([]byte(encoded), &values); err != nil {
		// The decoder's own message can quote a secret.
		where := ""
		if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
			where = fmt.Sprintf(" (at byte %d)", syntax.Offset)
		}
		return nil, variables, fmt.Errorf("%s is not a JSON array of parameters whose values are strings%s", parametersVariable, where)
	}
	return values, variables, nil
}

func envName(name string) string {
	return strings.Map(func(r rune) rune {
		if r = unicode.ToUpper(r); 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' {
			return r
		}
		return '_'
	}, name)
}
