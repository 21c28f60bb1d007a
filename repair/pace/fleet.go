// Package pace makes a model wait, so that a rate limit, an outage or a spend
// cap costs a job nothing but time.
//
// A [Fleet] is one worker's view of its providers. Its models find the rate
// that an endpoint allows, tell an outage from one job's fault, and fail over.
// Workers that share a [Board] pace themselves as one.
package pace

import (
	"crypto/rand"
	"strings"
	"sync"
	"time"
)

// Hold says why calls have stopped.
type Hold struct {
	// Model is empty when a spend cap holds every model.
	Model string `json:"model,omitzero"`

	// Task is set when only that task is held.
	Task string `json:"task,omitzero"`

	// Cause is a word from a small fixed set, and Cure tells an operator what to do.
	Cause string `json:"cause"`
	Cure  string `json:"cure,omitzero"`

	Since time.Time `json:"since"`

	// Until is when the hold should end, or zero when nobody has said.
	Until time.Time `json:"until,omitzero"`

	// Lasting says that the hold will not clear by itself soon.
	Lasting bool `json:"lasting,omitzero"`
}

// FleetConfig tunes a [Fleet]. The zero value is a worker alone, with no caps.
type FleetConfig struct {
	// Board joins this worker to others. Nil means alone.
	Board Board

	// Worker names this worker on the board. It need not be unique.
	Worker string

	Caps Caps

	// OnHold is called once when a hold begins and once when it ends, in order.
	// A blip that the first probe clears is not reported. It should not block.
	OnHold func(h Hold, began bool)
}

// Fleet is one worker's part in pacing. It is safe for concurrent use.
type Fleet struct {
	cfg   FleetConfig
	id    string        // this process's key on the board
	nudge chan struct{} // asks Run to share now

	// mu guards all state in the package. No call or callback runs under it.
	mu      sync.Mutex
	gates   map[string]*gate
	peers   map[string]report
	adrift  bool          // the board is down, so silence says nothing of a peer
	lag     time.Duration // the longest of the recent writes to the board
	purse   purse
	clock   time.Time // the latest stamp
	changed signal    // wakes held jobs
	room    signal    // wakes callers of Room
	events  []holdEvent
	telling bool // some goroutine is delivering events
}

type holdEvent struct {
	Hold
	began bool
}

// NewFleet starts nothing. A fleet with a [Board] needs [Fleet.Run].
func NewFleet(cfg FleetConfig) *Fleet {
	f := &Fleet{
		cfg:   cfg,
		id:    keyPart(cfg.Worker) + "-" + strings.ToLower(rand.Text()[:10]),
		nudge: make(chan struct{}, 1),
		gates: map[string]*gate{},
		peers: map[string]report{},
	}
	f.purse = newPurse(f)
	return f
}

// Resume clears this worker's holds and pauses now. Those whose cause remains
// come back. A spend cap stays.
func (f *Fleet) Resume() {
	now := f.lock()
	defer f.unlock()
	for _, g := range f.gates {
		g.throttle.lift(now)
		for _, h := range g.healths {
			h.resume(now)
		}
		g.dispatch(now)
	}
}

// lock returns a time later than any before it, so that times order events.
func (f *Fleet) lock() time.Time {
	f.mu.Lock()
	now := time.Now()
	if !now.After(f.clock) {
		now = f.clock.Add(1)
	}
	f.clock = now
	return now
}

// unlock also delivers the events that gathered under the lock.
func (f *Fleet) unlock() {
	for !f.telling && len(f.events) > 0 {
		e := f.events[0]
		f.events, f.telling = f.events[1:], true
		f.mu.Unlock()
		f.cfg.OnHold(e.Hold, e.began)
		f.mu.Lock()
		f.telling = false
	}
	f.mu.Unlock()
}

// show puts h, or nil, in place of the hold that users see. A hold that only
// changes its wording is the same hold.
func (f *Fleet) show(shown **Hold, h *Hold) {
	old := *shown
	*shown = h
	if old != nil && h != nil && old.Lasting == h.Lasting {
		h.Cause, h.Cure, h.Since = old.Cause, old.Cure, old.Since
		return
	}
	if f.cfg.OnHold == nil {
		return
	}
	if old != nil {
		f.events = append(f.events, holdEvent{*old, false})
	}
	if h != nil {
		f.events = append(f.events, holdEvent{*h, true})
	}
}

// wake has every held job and every caller of Room look again.
func (f *Fleet) wake() {
	f.changed.fire()
	f.room.fire()
}

// signal is a broadcast that costs nothing while nobody listens.
type signal struct{ ch chan struct{} }

func (s *signal) listen() <-chan struct{} {
	if s.ch == nil {
		s.ch = make(chan struct{})
	}
	return s.ch
}

func (s *signal) fire() {
	if s.ch != nil {
		close(s.ch)
		s.ch = nil
	}
}
