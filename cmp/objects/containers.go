package objects

import (
	"fmt"
	"slices"
)

// VisitContainers calls visit for each container of a built-in workload: the init
// containers, the others, then the ephemeral ones. Changes to a container are
// changes to the object. It stops at the first error, and adds where it was.
//
// The workloads are Pod, PodTemplate, ReplicationController, ReplicaSet,
// Deployment, StatefulSet, DaemonSet, Job and CronJob. Any other object has no
// containers, nor does a custom resource with one of these kinds.
func VisitContainers(object map[string]any, visit func(container map[string]any) error) error {
	return edit(object, func(object map[string]any) error {
		if path := podSpecPath(Identify(object)); path != nil {
			return visitPodSpec(object, path, visit)
		}
		return nil
	})
}

func podSpecPath(id ID) []string {
	if !slices.Contains([]string{"", "apps", "batch", "extensions"}, id.Group) {
		return nil
	}
	switch id.Kind {
	case "Pod":
		return []string{"spec"}
	case "PodTemplate":
		return []string{"template", "spec"}
	case "ReplicationController", "ReplicaSet", "Deployment", "StatefulSet", "DaemonSet", "Job":
		return []string{"spec", "template", "spec"}
	case "CronJob":
		return []string{"spec", "jobTemplate", "spec", "template", "spec"}
	default:
		return nil
	}
}

func visitPodSpec(parent map[string]any, path []string, visit func(map[string]any) error) error {
	if len(path) > 0 {
		child, err := mapAt(parent, path[0])
		if err != nil {
			return err
		}
		if err := visitPodSpec(child, path[1:], visit); err != nil {
			return fmt.Errorf("%s: %w", path[0], err)
		}
		return nil
	}
	for _, list := range []string{"initContainers", "containers", "ephemeralContainers"} {
		if err := eachAt(parent, list, visit); err != nil {
			return err
		}
	}
	return nil
}
