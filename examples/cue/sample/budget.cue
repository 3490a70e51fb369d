@if(production)

package guestbook

budget: {
	apiVersion: "policy/v1"
	kind:       "PodDisruptionBudget"
	metadata:   guestbook.deployment.metadata
	spec: {
		maxUnavailable: 1
		selector:       guestbook.deployment.spec.selector
	}
}
