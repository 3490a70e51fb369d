package clusterprofile

import (
	"crypto/sha256"
	"encoding/hex"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/cluster-inventory-api/apis/v1alpha1"

	"github.com/cmpkit/cmpkit/clusterprofile/internal/inventory"
)

// This file is the stored format. Secrets outlive the release that wrote them,
// so every later release must still find and read these names.
const (
	formatVersion = "1"

	labelSecretType   = "argocd.argoproj.io/secret-type"
	labelProfileName  = "argocd.argoproj.io/cluster-profile-name"
	secretTypeCluster = "cluster"

	annotationFormatVersion = "cmpkit.github.io/format-version"
	annotationProvider      = "cmpkit.github.io/access-provider"

	// The rest are optional: a Secret of this version may lack any of them.

	// annotationProfileName has the name that the label may have to shorten.
	annotationProfileName = labelProfileName
	// annotationAdopted names the provider that another controller chose.
	annotationAdopted = "cmpkit.github.io/adopted-provider"
	// annotationProviderList is set if the provider was in deprecatedList only.
	annotationProviderList = "cmpkit.github.io/provider-list"
	deprecatedList         = "credentialProviders"
)

// secretName gives shortened names a prefix of their own: whatever followed
// "cluster-" would be the plain name of some other profile.
func secretName(profileName string) string {
	if name := "cluster-" + profileName; len(name) <= validation.DNS1123SubdomainMaxLength {
		return name
	}
	const prefix = "cluster."
	return prefix + shorten(profileName, "-", validation.DNS1123SubdomainMaxLength-len(prefix))
}

// profileNameLabel marks shortened values with an underscore, which no
// profile's name can hold.
func profileNameLabel(profileName string) string {
	if len(profileName) <= validation.LabelValueMaxLength {
		return profileName
	}
	return shorten(profileName, "_", validation.LabelValueMaxLength)
}

// shorten fits a name that is longer than limit into it, keeping its start.
func shorten(name, separator string, limit int) string {
	sum := sha256.Sum256([]byte(name))
	suffix := separator + hex.EncodeToString(sum[:16])
	return strings.TrimRight(name[:limit-len(suffix)], ".-") + suffix
}

// ownerReference leaves blockOwnerDeletion unset, because some clusters demand
// write access to the profile for it.
func ownerReference(profile *v1alpha1.ClusterProfile) metav1.OwnerReference {
	return metav1.OwnerReference{
		APIVersion: string(inventory.VersionOf(profile)),
		Kind:       v1alpha1.ClusterProfileKind,
		Name:       profile.Name,
		UID:        profile.UID,
		Controller: new(true),
	}
}

// ownedBy ignores the UID, so that a re-created profile takes over the Secret
// of its predecessor without waiting for the garbage collector.
func ownedBy(secret *corev1.Secret, profile *v1alpha1.ClusterProfile) bool {
	owner := metav1.GetControllerOfNoCopy(secret)
	return owner != nil && owner.Name == profile.Name &&
		schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind).GroupKind() ==
			v1alpha1.ClusterProfileSchemeGroupVersionKind.GroupKind()
}

func hasFormatVersion(secret *corev1.Secret) bool {
	return secret.Annotations[annotationFormatVersion] != ""
}

// recordedProvider returns the provider that a Secret was built from, if the
// Secret says so in a format that this release knows.
func recordedProvider(secret *corev1.Secret) (name string, known bool) {
	name = secret.Annotations[annotationProvider]
	return name, name != "" && secret.Annotations[annotationFormatVersion] == formatVersion
}
