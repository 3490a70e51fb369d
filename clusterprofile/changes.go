package clusterprofile

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// changes lists what an update alters, for the log. Of the data it shows only
// the name and the server, since a command can hold credentials.
func changes(before, after *corev1.Secret) []string {
	old, updated := flatten(before), flatten(after)
	paths := slices.AppendSeq(slices.Collect(maps.Keys(old)), maps.Keys(updated))
	slices.Sort(paths)
	var lines []string
	for _, path := range slices.Compact(paths) {
		switch from, to := old[path], updated[path]; {
		case from == to:
		case from.private || to.private:
			lines = append(lines, path)
		default:
			lines = append(lines, fmt.Sprintf("%s: %s -> %s", path, from, to))
		}
	}
	return lines
}

// field is one value in a Secret. The zero field is absent.
type field struct {
	value        string
	set, private bool
}

func (f field) String() string {
	if !f.set {
		return "(none)"
	}
	if parsed, err := url.Parse(f.value); err == nil && parsed.User != nil {
		return parsed.Redacted()
	}
	return f.value
}

func flatten(secret *corev1.Secret) map[string]field {
	fields := map[string]field{}
	for key, value := range secret.Labels {
		fields["label "+key] = field{value: value, set: true}
	}
	for key, value := range secret.Annotations {
		fields["annotation "+key] = field{value: value, set: true}
	}
	for _, owner := range secret.OwnerReferences {
		fields["owner "+owner.Kind+"/"+owner.Name] = field{value: owner.APIVersion + " " + string(owner.UID), set: true}
	}
	for key, value := range secret.Data {
		var config map[string]any
		if key == "config" && json.Unmarshal(value, &config) == nil {
			flattenJSON(fields, "data.config", config)
			continue
		}
		fields["data."+key] = field{value: string(value), set: true, private: key != "name" && key != "server"}
	}
	return fields
}

func flattenJSON(fields map[string]field, path string, value any) {
	object, isObject := value.(map[string]any)
	if !isObject {
		fields[path] = field{value: fmt.Sprintf("%#v", value), set: true, private: true}
	}
	for key, inner := range object {
		flattenJSON(fields, path+"."+key, inner)
	}
}
