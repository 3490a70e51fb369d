package clusterprofile

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"reflect"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/manager"
)

const providerPollInterval = time.Second

// providerFile holds the last good contents of the providers file. It polls,
// which treats edits, renames and a ConfigMap's symlink swaps all alike.
type providerFile struct {
	path    string
	log     logr.Logger
	changed chan event.TypedGenericEvent[struct{}]

	lastGood  atomic.Pointer[[]Provider]
	lastRead  reading
	lastActed reading
}

var (
	_ manager.Runnable               = (*providerFile)(nil)
	_ manager.LeaderElectionRunnable = (*providerFile)(nil)
)

// reading is the outcome of one look at the file.
type reading struct {
	providers []Provider
	err       error
}

func (r reading) equal(other reading) bool {
	return fmt.Sprint(r.err) == fmt.Sprint(other.err) && reflect.DeepEqual(r.providers, other.providers)
}

func openProviderFile(path string, log logr.Logger) (*providerFile, error) {
	file := &providerFile{path: path, log: log, changed: make(chan event.TypedGenericEvent[struct{}], 1)}
	first := file.read()
	if first.err != nil {
		return nil, first.err
	}
	file.accept(first.providers)
	file.lastRead, file.lastActed = first, first
	return file, nil
}

func (f *providerFile) accept(providers []Provider) {
	f.lastGood.Store(&providers)
	for _, provider := range providers {
		if strays := strayPlaceholders(provider); len(strays) > 0 {
			// Through slog, since logr has no level for warnings.
			slog.New(logr.ToSlogHandler(f.log)).Warn(
				"A placeholder is left as written: only "+placeholderName+" and "+placeholderServer+" are replaced, and only in args",
				"path", f.path, "provider", provider.Name, "placeholders", strays)
		}
	}
}

// providers returns none for a nil file.
func (f *providerFile) providers() []Provider {
	if f == nil {
		return nil
	}
	return *f.lastGood.Load()
}

func (f *providerFile) Start(ctx context.Context) error {
	wait.Until(f.poll, providerPollInterval, ctx.Done())
	return nil
}

// NeedLeaderElection is false so that a standby takes over with current providers.
func (f *providerFile) NeedLeaderElection() bool { return false }

func (f *providerFile) read() reading {
	data, err := os.ReadFile(f.path)
	if err != nil {
		return reading{err: fmt.Errorf("providers file: %w", err)}
	}
	providers, err := ParseProviders(data)
	if err != nil {
		return reading{err: fmt.Errorf("providers file %s: %w", f.path, err)}
	}
	return reading{providers: providers}
}

func (f *providerFile) poll() {
	current := f.read()
	// Half of a YAML file can be valid, so wait until two readings agree.
	settled := current.equal(f.lastRead)
	f.lastRead = current
	if !settled || current.equal(f.lastActed) {
		return
	}
	f.lastActed = current

	if current.err != nil {
		providerFileBroken.Set(1)
		f.log.Error(current.err, "Keeping the last good providers")
		return
	}
	f.accept(current.providers)
	providerFileBroken.Set(0)
	f.log.Info("Reloaded the providers file", "path", f.path, "providers", len(current.providers))
	select {
	case f.changed <- event.TypedGenericEvent[struct{}]{}:
	default: // a notice is already waiting
	}
}
