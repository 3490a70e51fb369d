// Package objects reads and edits rendered Kubernetes objects, without
// Kubernetes' own libraries.
//
//	for _, object := range manifests {
//		if err := objects.SetLabel(object, "owner", req.App.Project); err != nil {
//			return nil, err
//		}
//	}
//
// An object is a cmp.Object, and may hold any Go value that marshals to JSON. An
// edit turns the typed values on its way, such as a map[string]string or a struct,
// into plain maps and slices with the same content. Where something else stands
// in a map's or a list's place, it is left alone and the edit returns an error.
//
// A List stands for its items, as it does in Argo CD.
package objects
