// Package pace makes calls wait, so that a rate limit, an outage or a spend cap
// costs a job nothing but time.
//
// A [Fleet] is one worker's view of its providers, and workers that share a
// [Board] pace themselves as one. A call takes two steps: [Model.Acquire] waits
// for its turn, and [Permit.Call] makes it and says whose fault a failure is.
//
// On its way a call passes failover (model.go), the breakers of its endpoint and
// task (endpoint.go), the spend caps (caps.go) and the endpoint's line
// (line.go), which keeps to the rate limit and the limit on calls in flight.
// Blame is decided in blame.go alone.
package pace

import (
	"crypto/rand"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/emend/emend/budget/spend"
)

type (
	// Cap limits spending in tokens and money.
	Cap = spend.Cap

	// Caps limit spending above the job. Reaching one holds every model.
	Caps = spend.Caps

	// A Board is the state that the workers of a fleet share.
	Board = spend.Board
)

// FleetConfig tunes a [Fleet]. The zero value is a worker alone, with no caps.
type FleetConfig struct {
	// Board joins this worker to others. Nil means alone.
	Board Board

	// SpendBoard, unless nil, replaces Board for the hourly and daily caps.
	SpendBoard Board

	// Worker names this worker on the board. It need not be unique.
	Worker string

	Caps Caps

	// OnHold is called once when a hold begins and once when it ends, in order.
	// A blip that the first probe clears is not reported. It must not block or use the fleet.
	OnHold func(h Hold, began bool)
}

// Fleet is one worker's part in pacing. It is safe for concurrent use.
type Fleet struct {
	cfg    FleetConfig
	id     string        // this process's key on the board
	urgent chan struct{} // asks Run to report now
	spend  *spend.Tracker

	// mu guards the rest, and all of the endpoints' state. No call is made under it.
	mu        sync.Mutex
	endpoints map[string]*endpoint
	board     boardView
	capHold   capHold
	announced map[holdKey]Hold

	// changed is raised when a call that was held, or a job that was not worth pulling, may go.
	changed signal
}

var notForKey = regexp.MustCompile(`[^a-z0-9_-]+`)

// NewFleet starts nothing. A fleet with a [Board] needs [Fleet.Run].
func NewFleet(cfg FleetConfig) *Fleet {
	if cfg.SpendBoard == nil {
		cfg.SpendBoard = cfg.Board
	}
	id := notForKey.ReplaceAllString(strings.ToLower(cfg.Worker+"-"+rand.Text()[:10]), "_")
	return &Fleet{
		cfg:       cfg,
		id:        id,
		urgent:    make(chan struct{}, 1),
		spend:     spend.NewTracker(cfg.Caps, cfg.SpendBoard, id),
		endpoints: map[string]*endpoint{},
		board:     boardView{peers: map[string]report{}},
	}
}

// SetCaps replaces the spend caps. What has been spent stays spent.
func (f *Fleet) SetCaps(caps Caps) {
	f.spend.SetCaps(caps)
	f.mu.Lock()
	defer f.mu.Unlock()
	f.capHold = capHold{}
	f.holdsChanged(time.Now())
}

// Resume clears this worker's holds and pauses now. Those whose cause remains
// come back. A spend cap stays.
func (f *Fleet) Resume() {
	f.mu.Lock()
	defer f.mu.Unlock()
	now := time.Now()
	for _, e := range f.endpoints {
		e.resume(now)
	}
	f.holdsChanged(now)
}

// signal is a broadcast that costs nothing while nobody listens.
type signal struct{ raised chan struct{} }

func (s *signal) listen() <-chan struct{} {
	if s.raised == nil {
		s.raised = make(chan struct{})
	}
	return s.raised
}

func (s *signal) raise() {
	if s.raised != nil {
		close(s.raised)
		s.raised = nil
	}
}
