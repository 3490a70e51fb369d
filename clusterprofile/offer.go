package clusterprofile

import (
	"slices"

	"sigs.k8s.io/cluster-inventory-api/apis/v1alpha1"
)

// offer is an access provider that a profile advertises.
type offer struct {
	v1alpha1.AccessProvider
	// deprecated means that only status.credentialProviders has it.
	deprecated bool
}

// advertised merges a profile's two lists. For a name that is in both,
// accessProviders wins.
func advertised(profile *v1alpha1.ClusterProfile) []offer {
	var offers []offer
	seen := map[string]bool{}
	add := func(list []v1alpha1.AccessProvider, deprecated bool) {
		for _, access := range list {
			if !seen[access.Name] {
				seen[access.Name] = true
				offers = append(offers, offer{access, deprecated})
			}
		}
	}
	add(profile.Status.AccessProviders, false)
	add(profile.Status.CredentialProviders, true)
	return offers
}

func findOffer(offers []offer, name string) (offer, bool) {
	if i := slices.IndexFunc(offers, func(o offer) bool { return o.Name == name }); i >= 0 {
		return offers[i], true
	}
	return offer{}, false
}

// byPreference returns the offers that we have a command for, best first.
func byPreference(offers []offer, providers []Provider) []offer {
	var names []string
	for _, provider := range providers {
		names = append(names, provider.Name)
	}
	var current, deprecated []offer
	for _, name := range append(names, builtinAWS, builtinAzure, builtinGCP) {
		switch offer, found := findOffer(offers, name); {
		case found && offer.deprecated:
			deprecated = append(deprecated, offer)
		case found:
			current = append(current, offer)
		}
	}
	return append(current, deprecated...)
}
