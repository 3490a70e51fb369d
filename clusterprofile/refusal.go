package clusterprofile

import (
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/cluster-inventory-api/apis/v1alpha1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	// reminderInterval is half of the time for which Kubernetes keeps an Event.
	reminderInterval = 30 * time.Minute
	// maxEventNote is the longest note that the API server accepts, in bytes.
	maxEventNote = 1024
)

// reason is an Event's reason and a metric's label.
type reason string

const (
	reasonUnknownProvider reason = "UnknownProvider"
	reasonInvalidProvider reason = "InvalidProvider"
	reasonSecretNotOwned  reason = "SecretNotOwned"
	reasonWriteRejected   reason = "WriteRejected"
	reasonDuplicateMember reason = "DuplicateInventoryMemberID"
	reasonDuplicateSecret reason = "DuplicateSecret"
)

var reasons = []reason{
	reasonUnknownProvider, reasonInvalidProvider, reasonSecretNotOwned, reasonWriteRejected,
	reasonDuplicateMember, reasonDuplicateSecret,
}

// refusal says why a profile does not have exactly one current Secret of its
// cluster. The zero value is none.
type refusal struct {
	reason  reason
	message string
}

func (r refusal) eventNote() string {
	if len(r.message) <= maxEventNote {
		return r.message
	}
	const ellipsis = "..."
	return strings.ToValidUTF8(r.message[:maxEventNote-len(ellipsis)], "") + ellipsis
}

// refusalLedger remembers each profile's standing refusal, so that a cluster
// manager's status heartbeats don't each cause an Event. It keeps the refusal
// metrics in step.
type refusalLedger struct {
	mu      sync.Mutex
	entries map[types.NamespacedName]ledgerEntry
}

type ledgerEntry struct {
	refusal
	profileUID types.UID
	reportedAt time.Time
}

// record notes a refusal, and returns whether it is due to be reported.
func (l *refusalLedger) record(profile *v1alpha1.ClusterProfile, current refusal, now time.Time) bool {
	l.mu.Lock()
	defer l.mu.Unlock()

	key := client.ObjectKeyFromObject(profile)
	last := l.entries[key]
	if last.refusal == current && last.profileUID == profile.UID && now.Sub(last.reportedAt) < reminderInterval {
		return false
	}
	l.remove(key)
	if l.entries == nil {
		l.entries = map[types.NamespacedName]ledgerEntry{}
	}
	l.entries[key] = ledgerEntry{refusal: current, profileUID: profile.UID, reportedAt: now}
	refusedProfiles.WithLabelValues(string(current.reason)).Inc()
	refusalsTotal.WithLabelValues(string(current.reason)).Inc()
	return true
}

func (l *refusalLedger) clear(key types.NamespacedName) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.remove(key)
}

func (l *refusalLedger) remove(key types.NamespacedName) {
	if last, found := l.entries[key]; found {
		refusedProfiles.WithLabelValues(string(last.reason)).Dec()
		delete(l.entries, key)
	}
}
