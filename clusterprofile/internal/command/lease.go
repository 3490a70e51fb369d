package command

import (
	"context"
	"log/slog"
	"time"

	"github.com/go-logr/logr"
	coordinationv1 "k8s.io/api/coordination/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// labsLease is held by argoproj-labs' controller, which writes the same Secrets.
const labsLease = "clusterprofile.argoproj.io"

// otherLeaderCheck warns if that controller leads when this one starts to.
type otherLeaderCheck struct {
	reader    client.Reader
	namespace string
	log       logr.Logger
}

// Start only gives advice, so a Lease that cannot be read is no error.
func (c otherLeaderCheck) Start(ctx context.Context) error {
	var lease coordinationv1.Lease
	if c.reader.Get(ctx, client.ObjectKey{Namespace: c.namespace, Name: labsLease}, &lease) == nil && held(lease.Spec, time.Now()) {
		slog.New(logr.ToSlogHandler(c.log)).WarnContext(ctx,
			"Another ClusterProfile controller is running, and each will undo the other's writes; "+
				"stop it, or wait for it with --enable-leader-election --leader-election-id="+labsLease,
			"holder", *lease.Spec.HolderIdentity)
	}
	return nil
}

func held(lease coordinationv1.LeaseSpec, now time.Time) bool {
	return lease.HolderIdentity != nil && *lease.HolderIdentity != "" && lease.RenewTime != nil && lease.LeaseDurationSeconds != nil &&
		now.Before(lease.RenewTime.Add(time.Duration(*lease.LeaseDurationSeconds)*time.Second))
}
