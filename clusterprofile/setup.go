package clusterprofile

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/keymutex"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/cmpkit/cmpkit/clusterprofile/internal/inventory"
)

const (
	controllerName = "argocd-clusterprofile-controller"
	workers        = 8
	// memberLocks is large enough that the workers seldom share one.
	memberLocks = 32 * workers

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
// ClusterProfile types to that manager's scheme, and the metrics to
// controller-runtime's registry. It fails if the providers file is broken or
// the cluster lacks the ClusterProfile CRD. Profiles are watched as v1alpha1 if
// the cluster serves that now, and otherwise as v1alpha2.
func (r *Reconciler) SetupWithManager(mgr manager.Manager) error {
	if err := inventory.AddToScheme(mgr.GetScheme()); err != nil {
		return fmt.Errorf("adding ClusterProfile to the scheme: %w", err)
	}
	var err error
	if r.version, err = inventory.Served(mgr.GetRESTMapper()); err != nil {
		return err
	}
	if err := registerMetrics(); err != nil {
		return fmt.Errorf("registering metrics: %w", err)
	}
	r.client, r.apiReader, r.events = mgr.GetClient(), mgr.GetAPIReader(), mgr.GetEventRecorder(controllerName)
	r.cache, r.members = mgr.GetCache(), keymutex.NewHashed(memberLocks)

	watches := builder.ControllerManagedBy(mgr).
		Named("clusterprofile").
		For(r.version.New()).
		Owns(&corev1.Secret{}).
		WatchesRawSource(r.siblingSource(mgr.GetCache())).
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

func (r *Reconciler) allProfiles(ctx context.Context, _ struct{}) []reconcile.Request {
	profiles, err := r.version.List(ctx, r.client)
	if err != nil {
		log.FromContext(ctx).Error(err, "Cannot list the profiles to apply the new providers")
	}
	return requestsFor(profiles)
}
