package manifest

import "log/slog"

// WarnNoAPIVersion logs one warning if any of a render's objects has no
// apiVersion. Argo CD takes such an object, and fails only when it syncs.
func WarnNoAPIVersion(log *slog.Logger, objects []Object) {
	var flat []Object
	for _, object := range objects {
		// What cannot be flattened is Encode's to report.
		flat, _ = Flatten(flat, object)
	}
	var first Object
	var count int
	for _, object := range flat {
		if Text(object["apiVersion"]) != "" {
			continue
		}
		if count++; first == nil {
			first = object
		}
	}
	if count > 0 {
		log.Warn("an object has no apiVersion, so it cannot be applied; in a Go struct, set TypeMeta", "object", Describe(first), "count", count)
	}
}
