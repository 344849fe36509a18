package model

import (
	"net/url"
	"sync"
	"time"
)

// shunFor is how long an endpoint that failed is used only as a last resort.
const shunFor = 30 * time.Second

// An endpoint is one server. The pool's lock guards all but base.
type endpoint struct {
	base *url.URL

	active       int
	lastTurn     int
	shunnedUntil time.Time
	heldUntil    time.Time // by Retry-After or a rate limit, which bind every request
}

// A pool spreads requests over the endpoints of one model.
type pool struct {
	mu        sync.Mutex
	endpoints []*endpoint
	turn      int
}

// A route is what one request knows about one endpoint.
type route struct {
	*endpoint
	failures  int
	throttled int       // refusals by a rate limit, which are not among the failures
	readyAt   time.Time // the end of the back-off
	closed    bool      // no more attempts here
	err       error     // why the last attempt failed
}

func (p *pool) routes() []*route {
	routes := make([]*route, len(p.endpoints))
	for i, e := range p.endpoints {
		routes[i] = &route{endpoint: e}
	}
	return routes
}

// acquire returns the best route that can be used now, to be released after the
// attempt. Failing that it returns how long to wait, or 0 if no route is left.
func (p *pool) acquire(routes []*route, now time.Time) (best *route, wait time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, r := range routes {
		if r.closed {
			continue
		}
		held := r.heldUntil.Sub(now)
		switch d := max(held, r.readyAt.Sub(now)); {
		case held > maxRetryAfter:
			r.closed = true
			r.err = heldError(r, held)
		case d > 0:
			if wait == 0 || d < wait {
				wait = d
			}
		case best == nil || r.better(best, now):
			best = r
		}
	}
	if best == nil {
		return nil, wait
	}
	p.turn++
	best.lastTurn = p.turn
	best.active++
	return best, 0
}

// better prefers a healthy endpoint, then an idle one, then takes turns.
func (r *route) better(than *route, now time.Time) bool {
	if a, b := now.Before(r.shunnedUntil), now.Before(than.shunnedUntil); a != b {
		return b
	}
	if r.active != than.active {
		return r.active < than.active
	}
	return r.lastTurn < than.lastTurn
}

// release ends an attempt; f is its failure, if the endpoint was to blame.
func (p *pool) release(e *endpoint, f *fault, now time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	e.active--
	if f == nil {
		e.shunnedUntil = time.Time{}
		return
	}
	e.shunnedUntil = now.Add(shunFor)
	if until := now.Add(f.wait); until.After(e.heldUntil) {
		e.heldUntil = until
	}
}
