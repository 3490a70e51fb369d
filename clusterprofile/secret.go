package clusterprofile

import (
	"errors"
	"fmt"
	"maps"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/cluster-inventory-api/apis/v1alpha1"
)

// The errors that [BuildSecret] wraps.
var (
	// ErrNotAdvertised means that the profile advertises no provider at all.
	ErrNotAdvertised = errors.New("the profile advertises no access provider")
	// ErrUnknownProvider means that no advertised provider is built in or configured.
	ErrUnknownProvider = errors.New("no advertised access provider is built in or in the providers file")
	// ErrInvalidProvider means that each known provider describes the cluster
	// in a way that Argo CD cannot use.
	ErrInvalidProvider = errors.New("invalid access provider")
)

// BuildSecret returns the Argo CD cluster Secret for a profile. It is a pure
// function, and the result shares no memory with its arguments.
//
// Of the profile's status.accessProviders it uses the first valid one in this
// order: those named in providers, in that slice's order, then
// argo-cd-builtin-aws, argo-cd-builtin-azure and argo-cd-builtin-gcp. The order
// within the profile plays no part, and the command never comes from the profile.
func BuildSecret(profile *v1alpha1.ClusterProfile, providers []Provider) (*corev1.Secret, error) {
	if len(profile.Status.AccessProviders) == 0 {
		return nil, ErrNotAdvertised
	}
	var faults []error
	for _, name := range preferenceOrder(providers) {
		access, found := advertised(profile, name)
		if !found {
			continue
		}
		data, err := secretData(profile.Name, access, providers)
		if err == nil {
			return newSecret(profile, name, data), nil
		}
		faults = append(faults, fmt.Errorf("%w %q: %w", ErrInvalidProvider, name, err))
	}
	if len(faults) > 0 {
		return nil, errors.Join(faults...)
	}
	var names []string
	for _, access := range profile.Status.AccessProviders {
		names = append(names, access.Name)
	}
	return nil, fmt.Errorf("%w: the profile advertises %q", ErrUnknownProvider, names)
}

func preferenceOrder(providers []Provider) []string {
	var names []string
	for _, provider := range providers {
		names = append(names, provider.Name)
	}
	return append(names, builtinAWS, builtinAzure, builtinGCP)
}

func advertised(profile *v1alpha1.ClusterProfile, name string) (v1alpha1.AccessProvider, bool) {
	for _, access := range profile.Status.AccessProviders {
		if access.Name == name {
			return access, true
		}
	}
	return v1alpha1.AccessProvider{}, false
}

func secretData(profileName string, access v1alpha1.AccessProvider, providers []Provider) (map[string][]byte, error) {
	// Argo CD drops trailing slashes when it reads or rewrites a Secret.
	access.Cluster.Server = strings.TrimRight(access.Cluster.Server, "/")
	if err := validateCluster(access.Cluster); err != nil {
		return nil, err
	}
	exec, err := execFor(profileName, access, providers)
	if err != nil {
		return nil, err
	}
	config, err := encodeConfig(access.Cluster, exec)
	if err != nil {
		return nil, err
	}
	return map[string][]byte{
		"name":   []byte(profileName),
		"server": []byte(access.Cluster.Server),
		"config": config,
	}, nil
}

func newSecret(profile *v1alpha1.ClusterProfile, providerName string, data map[string][]byte) *corev1.Secret {
	labels := map[string]string{}
	maps.Copy(labels, profile.Labels)
	labels[labelSecretType] = secretTypeCluster
	labels[labelProfileName] = profileNameLabel(profile.Name)

	return &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: profile.Namespace,
			Name:      secretName(profile.Name),
			Labels:    labels,
			Annotations: map[string]string{
				annotationFormatVersion: formatVersion,
				annotationProvider:      providerName,
			},
			OwnerReferences: []metav1.OwnerReference{ownerReference(profile)},
		},
		Type: corev1.SecretTypeOpaque,
		Data: data,
	}
}
