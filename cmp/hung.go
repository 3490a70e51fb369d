package cmp

import (
	"fmt"
	"slices"
	"sync"
	"time"
)

const (
	// hungAfter is how long a call may go on once it has been given up on.
	hungAfter = time.Second

	mostHungForApp    = 2
	mostHungForPlugin = 16
)

// A site is where a call hangs. A plugin's matcher is a site of its own, or apps that
// use no plugin would fail for a hang in Generate.
type site struct {
	plugin   *plugin
	matching bool
}

// hangs counts the calls that ignore their contexts. Go cannot stop them, and each
// holds its repository and perhaps a CPU.
type hangs struct {
	mu    sync.Mutex
	calls []*hang
}

type hang struct {
	site
	app string
}

// watch counts a call that has been given up on, while it goes on by itself: one that
// is waiting for its processes to end is not hung.
func (h *hangs) watch(r *exchange, returned <-chan struct{}) {
	for waiting := true; waiting; waiting = r.processes.Load() > 0 {
		select {
		case <-returned:
			return
		case <-time.After(hungAfter):
		}
	}
	at := r.site.Load()
	if at == nil {
		return
	}
	one := &hang{*at, r.appName()}
	h.mu.Lock()
	h.calls = append(h.calls, one)
	h.mu.Unlock()
	r.log.Error("a call ignores its deadline, and holds memory until it returns; set Isolated on the plugin", "plugin", at.plugin.ID())
	<-returned
	h.mu.Lock()
	defer h.mu.Unlock()
	h.calls = slices.DeleteFunc(h.calls, func(other *hang) bool { return other == one })
}

// refuse returns why an app may not call a site, if it may not.
func (h *hangs) refuse(at site, app string) error {
	switch all, own := h.count(at, app); {
	case own >= mostHungForApp:
		return &refusal{fmt.Errorf("%s: %d earlier calls for app %q still hang in the sidecar, so it gets no more until they return or the sidecar restarts", at.plugin.Name, own, app)}
	case all >= mostHungForPlugin:
		return &refusal{fmt.Errorf("%s: %d earlier calls still hang in the sidecar, so the plugin takes no more until they return or the sidecar restarts", at.plugin.Name, all)}
	default:
		return nil
	}
}

func (h *hangs) count(at site, app string) (all, own int) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, call := range h.calls {
		if call.site == at {
			if all++; call.app == app {
				own++
			}
		}
	}
	return all, own
}

func (h *hangs) total() int {
	h.mu.Lock()
	defer h.mu.Unlock()
	return len(h.calls)
}

// stuck reports whether no plugin can serve.
func (h *hangs) stuck(plugins []*plugin) bool {
	return !slices.ContainsFunc(plugins, func(p *plugin) bool {
		matching, _ := h.count(site{p, true}, "")
		rendering, _ := h.count(site{p, false}, "")
		return max(matching, rendering) < mostHungForPlugin
	})
}
