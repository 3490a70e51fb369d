package clusterprofile

import (
	"context"
	"fmt"
	"slices"

	"sigs.k8s.io/cluster-inventory-api/apis/v1alpha1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

func hasLabsFinalizer(profile *v1alpha1.ClusterProfile) bool {
	return slices.Contains(profile.Finalizers, labsFinalizer)
}

// removeLabsFinalizer unblocks the profile's deletion. Call it once the
// profile owns its Secrets, so that the garbage collector does the finalizer's job.
func (r *Reconciler) removeLabsFinalizer(ctx context.Context, profile *v1alpha1.ClusterProfile) error {
	logger := log.FromContext(ctx).WithValues("finalizer", labsFinalizer)
	if r.DryRun {
		logger.Info("Dry run: would remove the finalizer")
		return nil
	}
	object := r.version.New()
	object.SetNamespace(profile.Namespace)
	object.SetName(profile.Name)
	object.SetResourceVersion(profile.ResourceVersion)
	object.SetFinalizers(slices.Clone(profile.Finalizers))
	patch := client.MergeFromWithOptions(object.DeepCopyObject().(client.Object), client.MergeFromWithOptimisticLock{})
	controllerutil.RemoveFinalizer(object, labsFinalizer)
	if err := r.client.Patch(ctx, object, patch); err != nil {
		return fmt.Errorf("cannot remove the finalizer %s, which blocks the profile's deletion: %w", labsFinalizer, err)
	}
	logger.Info("Removed the finalizer")
	return nil
}
