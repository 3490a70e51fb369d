package clusterprofile

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/cluster-inventory-api/apis/v1alpha1"
)

// This file reads what argoproj-labs' clusterprofile-integration-for-argocd
// leaves behind. Its later versions own their Secrets as we do. Its early ones
// set no owner, and put a finalizer on the profile instead.
const (
	labsAnnotationProvider    = "argocd.argoproj.io/cluster-profile-access-provider"
	labsAnnotationFingerprint = "argocd.argoproj.io/cluster-profile-secret-payload-fingerprint"

	labsFinalizer      = "argoproj.io/cluster-profile-finalizer"
	labsLabelOrigin    = "argocd.argoproj.io/cluster-profile-origin"
	labsLabelNamespace = "argocd.argoproj.io/cluster-profile-namespace"
)

// labsSecretNames returns its names for a profile's Secret that differ from ours.
func labsSecretNames(profile *v1alpha1.ClusterProfile) []string {
	const limit = validation.DNS1123SubdomainMaxLength
	var names []string
	if len("cluster-"+profile.Name) > limit {
		const prefix = "clusterprofile-"
		names = append(names, prefix+shorten(profile.Name, "-", limit-len(prefix)))
	}
	names = append(names, labsHashed("cluster-"+profile.Name, profile, limit))
	// With a longer origin, the Secret's label was invalid and none was created.
	if origin := labsOrigin(profile); len(origin) <= validation.LabelValueMaxLength {
		names = append(names, "cluster-"+origin)
	}
	return names
}

func labsOrigin(profile *v1alpha1.ClusterProfile) string {
	return profile.Namespace + "-" + profile.Name
}

func labsPath(profile *v1alpha1.ClusterProfile) string {
	return profile.Namespace + "/" + profile.Name
}

func labsHashed(text string, profile *v1alpha1.ClusterProfile, limit int) string {
	sum := sha256.Sum256([]byte(labsPath(profile)))
	suffix := "-" + hex.EncodeToString(sum[:6])
	return strings.TrimRight(text[:min(len(text), limit-len(suffix))], ".-") + suffix
}

// labsUnowned reports whether an early version wrote the Secret for the profile.
func labsUnowned(secret *corev1.Secret, profile *v1alpha1.ClusterProfile) bool {
	if metav1.GetControllerOfNoCopy(secret) != nil || hasFormatVersion(secret) || secret.Labels[labelSecretType] != secretTypeCluster {
		return false
	}
	name := profile.Name
	if len(name) > validation.LabelValueMaxLength {
		name = labsHashed(name, profile, validation.LabelValueMaxLength)
	}
	return secret.Labels[labsLabelOrigin] == labsOrigin(profile) ||
		secret.Labels[labsLabelNamespace] == profile.Namespace && secret.Labels[labelProfileName] == name
}

// keepLabsNaming carries over an early version's cluster name and labels, since
// ApplicationSets name their apps by the one and select on the others.
func keepLabsNaming(existing, repaired *corev1.Secret, profile *v1alpha1.ClusterProfile) {
	if name := existing.Data["name"]; string(name) == labsOrigin(profile) || string(name) == labsPath(profile) {
		repaired.Data["name"] = name
	}
	for key, value := range map[string]string{labsLabelOrigin: labsOrigin(profile), labsLabelNamespace: profile.Namespace} {
		if existing.Labels[key] == value {
			repaired.Labels[key] = value
		}
	}
}

// labsWroteData reports whether the data is just as that controller left it.
func labsWroteData(secret *corev1.Secret) bool {
	fingerprint, set := secret.Annotations[labsAnnotationFingerprint]
	if !set {
		return false
	}
	encoded, err := json.Marshal(secret.Data)
	sum := sha256.Sum256(encoded)
	return err == nil && fingerprint == hex.EncodeToString(sum[:])
}

// inferProvider finds the provider whose server and command a Secret holds, for
// the versions that recorded none.
func inferProvider(secret *corev1.Secret, profile *v1alpha1.ClusterProfile, providers []Provider) string {
	var stored clusterConfig
	if json.Unmarshal(secret.Data["config"], &stored) != nil {
		return ""
	}
	if stored.Exec.Command == builtinCommand && len(stored.Exec.Args) == 1 {
		// A providers file can call the same command, but a built-in came first.
		if builtin, found := findOffer(advertised(profile), builtinPrefix+stored.Exec.Args[0]); found && !builtin.deprecated {
			return builtin.Name
		}
	}
	var sameCommand string
	for _, offer := range byPreference(advertised(profile), providers) {
		exec, err := execFor(profile.Name, offer.AccessProvider, providers)
		if err != nil || exec.Command != stored.Exec.Command ||
			trimServer(offer.Cluster.Server) != trimServer(string(secret.Data["server"])) {
			continue
		}
		if slices.Equal(exec.Args, stored.Exec.Args) && maps.Equal(exec.Env, stored.Exec.Env) {
			return offer.Name
		}
		if sameCommand == "" {
			sameCommand = offer.Name
		}
	}
	return sameCommand
}

// providerAt finds the provider of a Secret whose command we don't know, by its server. One
// that we have no command for is the likelier, since the others' commands did not match.
func providerAt(server string, profile *v1alpha1.ClusterProfile, providers []Provider) string {
	offers := slices.DeleteFunc(advertised(profile), func(o offer) bool { return trimServer(o.Cluster.Server) != trimServer(server) })
	known := byPreference(offers, providers)
	for _, offer := range offers {
		if _, found := findOffer(known, offer.Name); !found {
			return offer.Name
		}
	}
	if len(known) == 0 {
		return ""
	}
	return known[0].Name
}
