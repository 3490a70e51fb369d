package command

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/cmpkit/cmpkit/clusterprofile/internal/inventory"
)

// readiness fills the caches, on a standby too, so that missing permissions
// stop a rollout before the old leader goes. It does so once the manager runs:
// a manager that starts with informers ignores signals until they are full.
type readiness struct {
	cache   cache.Cache
	version inventory.Version
	ready   atomic.Bool
}

var (
	_ manager.Runnable               = (*readiness)(nil)
	_ manager.LeaderElectionRunnable = (*readiness)(nil)
)

func (r *readiness) Start(ctx context.Context) error {
	for _, object := range []client.Object{r.version.New(), &corev1.Secret{}} {
		if _, err := r.cache.GetInformer(ctx, object, cache.BlockUntilSynced(false)); err != nil {
			return fmt.Errorf("watching %T: %w", object, err)
		}
	}
	r.ready.Store(r.cache.WaitForCacheSync(ctx))
	return nil
}

func (r *readiness) NeedLeaderElection() bool { return false }

func (r *readiness) check(*http.Request) error {
	if !r.ready.Load() {
		return errors.New("the ClusterProfiles and Secrets are not listed yet")
	}
	return nil
}
