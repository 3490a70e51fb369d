package clusterprofile

import (
	"errors"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
)

var (
	refusalsTotal = prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "argocd_clusterprofile_refusals_total",
		Help: "Refusals reported for ClusterProfiles.",
	}, []string{"reason"})

	refusedProfiles = prometheus.NewGaugeVec(prometheus.GaugeOpts{
		Name: "argocd_clusterprofile_refused_profiles",
		Help: "ClusterProfiles that are refused at present.",
	}, []string{"reason"})

	secretWritesTotal = prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "argocd_clusterprofile_secret_writes_total",
		Help: "Successful writes of cluster Secrets.",
	}, []string{"verb"})

	providerFileBroken = prometheus.NewGauge(prometheus.GaugeOpts{
		Name: "argocd_clusterprofile_provider_file_broken",
		Help: "1 while the providers file is unreadable or invalid and the last good one is in use.",
	})
)

var registerMetrics = sync.OnceValue(func() error {
	// A series that starts at zero lets an alert see its first increase.
	for _, why := range reasons {
		refusalsTotal.WithLabelValues(string(why))
		refusedProfiles.WithLabelValues(string(why))
	}
	for _, write := range verbs {
		secretWritesTotal.WithLabelValues(string(write))
	}
	return errors.Join(
		metrics.Registry.Register(refusalsTotal),
		metrics.Registry.Register(refusedProfiles),
		metrics.Registry.Register(secretWritesTotal),
		metrics.Registry.Register(providerFileBroken),
	)
})
