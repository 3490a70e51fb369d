package engine

import (
	"crypto/rand"
	"sync"

	"github.com/cmpkit/cmpkit/internal/proc"
)

const markerVariable = "CMPKIT_OWNER"

// daemons kills the processes that commands leave outside their groups. It does
// so only while no request is running commands, because one request may be using
// the gpg-agent or SSH master that another started.
type daemons struct {
	// marker is the variable that our commands' descendants inherit.
	marker string

	mu      sync.Mutex
	users   int
	unswept bool
}

func newMarker() string { return markerVariable + "=" + rand.Text() }

func newDaemons(marker string) *daemons { return &daemons{marker: marker} }

func (d *daemons) hold() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.users, d.unswept = d.users+1, true
}

func (d *daemons) release() {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.users--; d.users == 0 {
		go d.sweep(false)
	}
}

func (d *daemons) close() { d.sweep(true) }

func (d *daemons) sweep(evenIfInUse bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.unswept && (d.users == 0 || evenIfInUse) {
		proc.Sweep(d.marker, 0)
		d.unswept = false
	}
}
