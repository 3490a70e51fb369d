package clusterprofile

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/cluster-inventory-api/apis/v1alpha1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"
)

const (
	controllerName = "argocd-clusterprofile-controller"
	workers        = 8

	firstRetry   = 100 * time.Millisecond
	slowestRetry = time.Minute
)

// CacheOptions returns a manager's cache settings for watching the given
// namespaces, or all if none is given. Of Secrets, that cache holds only those
// with the labels that [BuildSecret] sets. A [Reconciler] also works with a
// wider cache.
func CacheOptions(namespaces ...string) cache.Options {
	namesProfile, err := labels.NewRequirement(labelProfileName, selection.Exists, nil)
	utilruntime.Must(err) // the key is a constant
	ownSecrets := labels.SelectorFromSet(labels.Set{labelSecretType: secretTypeCluster}).Add(*namesProfile)

	options := cache.Options{
		ByObject:         map[client.Object]cache.ByObject{&corev1.Secret{}: {Label: ownSecrets}},
		DefaultTransform: cache.TransformStripManagedFields(),
	}
	if len(namespaces) > 0 {
		options.DefaultNamespaces = map[string]cache.Config{}
		for _, namespace := range namespaces {
			options.DefaultNamespaces[namespace] = cache.Config{}
		}
	}
	return options
}

// SetupWithManager adds the reconciler to a manager that has not started, the
// ClusterProfile type to that manager's scheme, and the metrics to
// controller-runtime's registry. It fails if the providers file is broken or
// the cluster lacks the ClusterProfile CRD.
func (r *Reconciler) SetupWithManager(mgr manager.Manager) error {
	if err := v1alpha1.AddToScheme(mgr.GetScheme()); err != nil {
		return fmt.Errorf("adding ClusterProfile to the scheme: %w", err)
	}
	if err := requireCRD(mgr.GetRESTMapper()); err != nil {
		return err
	}
	if err := registerMetrics(); err != nil {
		return fmt.Errorf("registering metrics: %w", err)
	}
	r.client, r.apiReader, r.events = mgr.GetClient(), mgr.GetAPIReader(), mgr.GetEventRecorder(controllerName)

	watches := builder.ControllerManagedBy(mgr).
		Named("clusterprofile").
		For(&v1alpha1.ClusterProfile{}).
		Owns(&corev1.Secret{}).
		WithOptions(controller.Options{
			MaxConcurrentReconciles: workers,
			RateLimiter:             workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](firstRetry, slowestRetry),
		})
	if r.ProviderFile != "" {
		file, err := openProviderFile(r.ProviderFile, mgr.GetLogger())
		if err != nil {
			return err
		}
		if err := mgr.Add(file); err != nil {
			return fmt.Errorf("watching the providers file: %w", err)
		}
		r.file = file
		watches = watches.WatchesRawSource(source.Channel(file.changed, handler.TypedEnqueueRequestsFromMapFunc(r.allProfiles)))
	}
	return watches.Complete(r)
}

func requireCRD(mapper meta.RESTMapper) error {
	kind := v1alpha1.ClusterProfileSchemeGroupVersionKind
	switch _, err := mapper.RESTMapping(kind.GroupKind(), kind.Version); {
	case meta.IsNoMatchError(err):
		return fmt.Errorf("the cluster does not serve %s ClusterProfile: install the CRD clusterprofiles.%s "+
			"from sigs.k8s.io/cluster-inventory-api, or a cluster manager that brings it", kind.GroupVersion(), kind.Group)
	case err != nil:
		return fmt.Errorf("looking up the ClusterProfile CRD: %w", err)
	}
	return nil
}

func (r *Reconciler) allProfiles(ctx context.Context, _ struct{}) []reconcile.Request {
	var profiles v1alpha1.ClusterProfileList
	if err := r.client.List(ctx, &profiles, client.UnsafeDisableDeepCopy); err != nil {
		log.FromContext(ctx).Error(err, "Cannot list the profiles to apply the new providers")
		return nil
	}
	requests := make([]reconcile.Request, len(profiles.Items))
	for i := range profiles.Items {
		requests[i].NamespacedName = client.ObjectKeyFromObject(&profiles.Items[i])
	}
	return requests
}
