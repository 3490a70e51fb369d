package clusterprofile

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/cluster-inventory-api/apis/v1alpha1"
)

// Argo CD writes the second label to a Secret that has the first.
const (
	labelAutoClusterInfo   = "argocd.argoproj.io/auto-label-cluster-info"
	labelKubernetesVersion = "argocd.argoproj.io/kubernetes-version"
)

// operatorKeys are Argo CD settings that a profile cannot express. Removing one
// as drift could lift a restriction that an operator put on the cluster.
var operatorKeys = []string{"namespaces", "clusterResources", "project", "shard"}

type verb string

const (
	verbCreate verb = "create"
	verbUpdate verb = "update"
	verbDelete verb = "delete"
	// verbReplace deletes and creates, for a Secret that was made immutable.
	verbReplace verb = "replace"
)

var verbs = []verb{verbCreate, verbUpdate, verbDelete, verbReplace}

// plan is what one reconciliation should do. The zero plan does nothing.
type plan struct {
	verb    verb
	secret  *corev1.Secret
	refusal refusal
}

// newPlan holds the lifecycle rules. existing is the Secret that has the
// profile's Secret name, or nil.
func newPlan(profile *v1alpha1.ClusterProfile, providers []Provider, existing *corev1.Secret) plan {
	owned := existing != nil && ownedBy(existing, profile)
	if !owned && profile.DeletionTimestamp != nil {
		// The garbage collector has deleted or orphaned the Secret: don't undo that.
		return plan{}
	}
	desired, err := BuildSecret(profile, providers)
	switch {
	case err != nil && owned && providerWithdrawn(profile, existing):
		return plan{verb: verbDelete, secret: existing, refusal: mappingRefusal(profile, err)}
	case err != nil:
		return plan{refusal: mappingRefusal(profile, err)}
	case existing == nil:
		return plan{verb: verbCreate, secret: desired}
	case !owned:
		return plan{refusal: refusal{reasonSecretNotOwned, fmt.Sprintf(
			"Secret %q exists and does not belong to this profile; delete it to have the cluster registered", existing.Name)}}
	}

	repaired := repair(existing, desired)
	switch {
	case equality.Semantic.DeepEqual(existing, repaired):
		return plan{}
	case existing.Immutable != nil && *existing.Immutable && !maps.EqualFunc(existing.Data, repaired.Data, bytes.Equal):
		return plan{verb: verbReplace, secret: repaired}
	}
	return plan{verb: verbUpdate, secret: repaired}
}

// providerWithdrawn reports whether the provider that a Secret came from is
// certainly no longer advertised.
func providerWithdrawn(profile *v1alpha1.ClusterProfile, secret *corev1.Secret) bool {
	if len(profile.Status.AccessProviders) == 0 {
		return true
	}
	name, known := recordedProvider(secret)
	_, found := advertised(profile, name)
	return known && !found
}

func mappingRefusal(profile *v1alpha1.ClusterProfile, err error) refusal {
	switch {
	case errors.Is(err, ErrUnknownProvider):
		return refusal{reasonUnknownProvider, err.Error()}
	case errors.Is(err, ErrInvalidProvider):
		return refusal{reasonInvalidProvider, err.Error()}
	case len(profile.Status.CredentialProviders) > 0:
		return refusal{reasonInvalidProvider, "the deprecated status.credentialProviders is not read; set status.accessProviders"}
	}
	// Every profile starts with no status, so advertising nothing is not a fault.
	return refusal{}
}

// repair returns desired, with what others may keep on the existing Secret.
func repair(existing, desired *corev1.Secret) *corev1.Secret {
	repaired := existing.DeepCopy()

	repaired.Data = desired.Data
	for _, key := range operatorKeys {
		if value, set := existing.Data[key]; set {
			repaired.Data[key] = value
		}
	}

	repaired.Labels = desired.Labels
	if version, set := existing.Labels[labelKubernetesVersion]; set && desired.Labels[labelAutoClusterInfo] == "true" {
		repaired.Labels[labelKubernetesVersion] = version
	}

	for key, value := range desired.Annotations {
		metav1.SetMetaDataAnnotation(&repaired.ObjectMeta, key, value)
	}

	controller := slices.IndexFunc(repaired.OwnerReferences, func(owner metav1.OwnerReference) bool {
		return owner.Controller != nil && *owner.Controller
	})
	repaired.OwnerReferences[controller] = desired.OwnerReferences[0]
	return repaired
}
