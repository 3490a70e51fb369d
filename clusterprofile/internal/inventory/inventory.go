// Package inventory reads ClusterProfiles in whichever version a cluster
// serves, and presents them as v1alpha1, whose fields cover both.
package inventory

import (
	"context"
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	clientcmdv1 "k8s.io/client-go/tools/clientcmd/api/v1"
	"sigs.k8s.io/cluster-inventory-api/apis/v1alpha1"
	"sigs.k8s.io/cluster-inventory-api/apis/v1alpha2"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Version is an apiVersion of ClusterProfile.
type Version string

// The versions that can be read.
const (
	V1alpha1 Version = "multicluster.x-k8s.io/v1alpha1"
	V1alpha2 Version = "multicluster.x-k8s.io/v1alpha2"
)

// AddToScheme registers every version.
func AddToScheme(scheme *runtime.Scheme) error {
	return errors.Join(v1alpha1.AddToScheme(scheme), v1alpha2.AddToScheme(scheme))
}

// Served prefers v1alpha1, though deprecated: only it shows status.credentialProviders.
func Served(mapper meta.RESTMapper) (Version, error) {
	kind := v1alpha1.ClusterProfileSchemeGroupVersionKind.GroupKind()
	for _, version := range []string{v1alpha1.GroupVersion.Version, v1alpha2.GroupVersion.Version} {
		switch mapping, err := mapper.RESTMapping(kind, version); {
		case err == nil:
			return Version(mapping.GroupVersionKind.GroupVersion().String()), nil
		case !meta.IsNoMatchError(err):
			return "", fmt.Errorf("looking up the ClusterProfile CRD: %w", err)
		}
	}
	return "", fmt.Errorf("the cluster serves ClusterProfile neither as %s nor as %s: install the CRD clusterprofiles.%s "+
		"from sigs.k8s.io/cluster-inventory-api, or a cluster manager that brings it", V1alpha1, V1alpha2, kind.Group)
}

// VersionOf returns the version in which a profile was read.
func VersionOf(profile *v1alpha1.ClusterProfile) Version {
	if Version(profile.APIVersion) == V1alpha2 {
		return V1alpha2
	}
	return V1alpha1
}

// New returns an empty profile of this version's own type.
func (v Version) New() client.Object {
	if v == V1alpha2 {
		return &v1alpha2.ClusterProfile{}
	}
	return &v1alpha1.ClusterProfile{}
}

// Get reads one profile.
func (v Version) Get(ctx context.Context, reader client.Reader, key client.ObjectKey) (*v1alpha1.ClusterProfile, error) {
	if v == V1alpha2 {
		var profile v1alpha2.ClusterProfile
		err := reader.Get(ctx, key, &profile)
		return new(convert(&profile)), err
	}
	var profile v1alpha1.ClusterProfile
	return &profile, reader.Get(ctx, key, &profile)
}

// List reads profiles. They may share memory with a cache, so do not change them.
func (v Version) List(ctx context.Context, reader client.Reader, options ...client.ListOption) ([]v1alpha1.ClusterProfile, error) {
	options = append(options, client.UnsafeDisableDeepCopy)
	if v == V1alpha2 {
		var list v1alpha2.ClusterProfileList
		err := reader.List(ctx, &list, options...)
		profiles := make([]v1alpha1.ClusterProfile, len(list.Items))
		for i := range list.Items {
			profiles[i] = convert(&list.Items[i])
		}
		return profiles, err
	}
	var list v1alpha1.ClusterProfileList
	err := reader.List(ctx, &list, options...)
	return list.Items, err
}

// convert copies what a Secret depends on. The result keeps its true
// apiVersion, so that owner references and Events name one that is served.
func convert(from *v1alpha2.ClusterProfile) v1alpha1.ClusterProfile {
	to := v1alpha1.ClusterProfile{ObjectMeta: from.ObjectMeta}
	to.APIVersion, to.Kind = string(V1alpha2), v1alpha1.ClusterProfileKind
	for _, provider := range from.Status.AccessProviders {
		cluster := clientcmdv1.Cluster{
			Server:                   provider.Cluster.Server,
			TLSServerName:            provider.Cluster.TLSServerName,
			InsecureSkipTLSVerify:    provider.Cluster.InsecureSkipTLSVerify,
			CertificateAuthorityData: provider.Cluster.CertificateAuthorityData,
			ProxyURL:                 provider.Cluster.ProxyURL,
			DisableCompression:       provider.Cluster.DisableCompression,
		}
		for _, extension := range provider.Cluster.Extensions {
			cluster.Extensions = append(cluster.Extensions, clientcmdv1.NamedExtension(extension))
		}
		to.Status.AccessProviders = append(to.Status.AccessProviders, v1alpha1.AccessProvider{Name: provider.Name, Cluster: cluster})
	}
	return to
}
