package clusterprofile

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/cluster-inventory-api/apis/v1alpha1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

const (
	// foreignSecretRecheck polls for the removal of a Secret that is in the way:
	// not being ours, it sends us no events.
	foreignSecretRecheck = 10 * time.Second
	lostRaceRetry        = 200 * time.Millisecond
)

// Reconciler keeps one Argo CD cluster Secret for each ClusterProfile. Set its
// fields, then call [Reconciler.SetupWithManager]. The zero value knows the
// built-in providers only.
type Reconciler struct {
	// ProviderFile is the path of a file for [ParseProviders]. It must be valid
	// at setup. Later it is reloaded when it changes, and while it is broken the
	// last good contents stay in use. Empty means no file.
	ProviderFile string
	// DryRun logs each change instead of making it, and records no Events.
	DryRun bool

	client    client.Client
	apiReader client.Reader
	events    events.EventRecorder
	file      *providerFile
	refusals  refusalLedger
}

var _ reconcile.Reconciler = (*Reconciler)(nil)

// Reconcile brings one profile's Secret up to date. The manager calls it,
// concurrently for different profiles.
func (r *Reconciler) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	if r.client == nil {
		return reconcile.Result{}, errors.New("clusterprofile: call SetupWithManager before Reconcile")
	}
	profile := &v1alpha1.ClusterProfile{}
	switch err := r.client.Get(ctx, req.NamespacedName, profile); {
	case apierrors.IsNotFound(err):
		r.refusals.clear(req.NamespacedName) // the garbage collector removes the Secret
		return reconcile.Result{}, nil
	case err != nil:
		return reconcile.Result{}, fmt.Errorf("reading the profile: %w", err)
	}

	next, err := r.plan(ctx, profile)
	if err != nil {
		return reconcile.Result{}, err
	}
	switch err := r.apply(ctx, profile, next); {
	case apierrors.IsConflict(err), apierrors.IsAlreadyExists(err), apierrors.IsNotFound(err):
		log.FromContext(ctx).V(1).Info("The Secret changed meanwhile", "cause", err.Error())
		return reconcile.Result{RequeueAfter: lostRaceRetry}, nil
	case err != nil:
		if _, answered := errors.AsType[*apierrors.StatusError](err); answered {
			r.refuse(ctx, profile, refusal{reasonWriteRejected, err.Error()})
		}
		return reconcile.Result{}, err
	}
	result := r.conclude(ctx, profile, next.refusal)
	log.FromContext(ctx).V(1).Info("Reconciled", "resourceVersion", profile.ResourceVersion)
	return result, nil
}

// conclude reports or clears the profile's refusal, and says when to look again.
func (r *Reconciler) conclude(ctx context.Context, profile *v1alpha1.ClusterProfile, why refusal) reconcile.Result {
	if why == (refusal{}) {
		r.refusals.clear(client.ObjectKeyFromObject(profile))
		return reconcile.Result{}
	}
	r.refuse(ctx, profile, why)
	if why.reason == reasonSecretNotOwned {
		return reconcile.Result{RequeueAfter: foreignSecretRecheck}
	}
	return reconcile.Result{RequeueAfter: reminderInterval}
}

// plan trusts the cache only to say that an existing Secret needs no write. The
// cache lags behind our own writes, and lacks Secrets without our labels.
func (r *Reconciler) plan(ctx context.Context, profile *v1alpha1.ClusterProfile) (plan, error) {
	providers := r.file.providers()
	cached, err := readSecret(ctx, r.client, profile)
	if err != nil {
		return plan{}, err
	}
	if cached != nil {
		if next := newPlan(profile, providers, cached); next.verb == "" {
			return next, nil
		}
	}
	live, err := readSecret(ctx, r.apiReader, profile)
	if err != nil {
		return plan{}, err
	}
	return newPlan(profile, providers, live), nil
}

// readSecret returns nil if there is no such Secret.
func readSecret(ctx context.Context, reader client.Reader, profile *v1alpha1.ClusterProfile) (*corev1.Secret, error) {
	key := client.ObjectKey{Namespace: profile.Namespace, Name: secretName(profile.Name)}
	secret := &corev1.Secret{}
	switch err := reader.Get(ctx, key, secret); {
	case apierrors.IsNotFound(err):
		return nil, nil
	case err != nil:
		return nil, fmt.Errorf("reading Secret %s: %w", key, err)
	}
	return secret, nil
}

func (r *Reconciler) apply(ctx context.Context, profile *v1alpha1.ClusterProfile, next plan) error {
	if next.verb == "" {
		return nil
	}
	name := next.secret.Name
	logger := log.FromContext(ctx).WithValues("verb", string(next.verb), "secret", name)
	if r.DryRun {
		logger.Info("Dry run: would write the Secret")
		return nil
	}
	if err := r.write(ctx, next.verb, next.secret); err != nil {
		return fmt.Errorf("cannot %s Secret %q: %w", next.verb, name, err)
	}
	secretWritesTotal.WithLabelValues(string(next.verb)).Inc()
	logger.Info("Wrote the Secret")
	if next.verb == verbDelete {
		r.events.Eventf(profile, nil, corev1.EventTypeNormal, "SecretDeleted", "Unregister",
			"deleted Secret %q: its access provider is no longer advertised", name)
	}
	return nil
}

// write changes a Secret only if it is still the one whose owner was checked.
func (r *Reconciler) write(ctx context.Context, how verb, secret *corev1.Secret) error {
	switch how {
	case verbCreate:
		return r.client.Create(ctx, secret)
	case verbUpdate:
		return r.client.Update(ctx, secret)
	}
	err := r.client.Delete(ctx, secret, client.Preconditions{UID: &secret.UID, ResourceVersion: &secret.ResourceVersion})
	if err != nil || how == verbDelete {
		return err
	}
	secret.UID, secret.ResourceVersion, secret.Immutable = "", "", nil
	return r.client.Create(ctx, secret)
}

func (r *Reconciler) refuse(ctx context.Context, profile *v1alpha1.ClusterProfile, why refusal) {
	if !r.refusals.record(profile, why, time.Now()) {
		return
	}
	log.FromContext(ctx).Error(errors.New(why.message), "Refused the profile", "reason", string(why.reason))
	if !r.DryRun {
		r.events.Eventf(profile, nil, corev1.EventTypeWarning, string(why.reason), "Register", "%s", why.eventNote())
	}
}
