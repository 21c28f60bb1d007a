package limiter

import (
	"math"
	"time"

	"github.com/emend/emend/repair/pace/internal/share"
)

// Report is what one worker tells the others of an endpoint.
type Report struct {
	// Want is the calls a second that the worker could use.
	Want float64 `json:"want,omitzero"`

	// Requests and Tokens are the limits a second that headers have told it.
	Requests float64 `json:"requests,omitzero"`
	Tokens   float64 `json:"tokens,omitzero"`

	CountsCap bool `json:"counts_cap,omitzero"`

	// Accepted is its accepted calls a second, up to the end of Pause.
	Pause    Pause   `json:"pause,omitzero"`
	Accepted float64 `json:"got,omitzero"`
}

// Report returns all of this worker's report but its want.
func (l *Limiter) Report(now time.Time) Report {
	return Report{
		Requests: l.requests.ownReport(now), Tokens: l.tokens.ownReport(now), CountsCap: l.cost.countsCap,
		Pause: l.pause, Accepted: l.acceptedRate(),
	}
}

// fleet is this worker's place among those that use the endpoint.
type fleet struct {
	rank, workers int
	share         float64 // of the rate

	// othersAccepted sums up the workers that have reported on the latest pause.
	// With this one they make up the part counted of those that are busy.
	othersAccepted, counted float64
}

// Merge takes in the other workers' reports, of which rank come before this
// worker's in an order that all agree on. It ignores pauses that began before
// notBefore, and reports whether it has joined a new one.
func (l *Limiter) Merge(others []Report, rank int, notBefore, now time.Time) (newPause bool) {
	for _, r := range others {
		l.requests.adopt(r.Requests, now)
		l.tokens.adopt(r.Tokens, now)
		l.cost.countsCap = l.cost.countsCap || r.CountsCap
		switch {
		case !r.Pause.At.After(notBefore):
		case r.Pause.overlaps(l.pause):
			l.pause.extend(r.Pause.Until)
		case r.Pause.At.After(l.pause.At):
			l.pause = r.Pause
			l.paused = true
			newPause = true
		}
	}
	l.fleet = l.placeAmong(others, rank, now)
	return newPause
}

func (l *Limiter) placeAmong(others []Report, rank int, now time.Time) fleet {
	f := fleet{rank: rank, workers: len(others) + 1}
	rate := l.fleetRate(now)
	wants := make([]float64, len(others))
	reported, busy := 1.0, 1.0
	for i, r := range others {
		wants[i] = r.Want / rate
		if r.Pause.overlaps(l.pause) {
			f.othersAccepted += r.Accepted
			reported++
			busy++
		} else if r.Want > 0 {
			busy++
		}
	}
	f.counted = reported / busy
	f.share = share.Fair(wants)
	if l.paused || math.IsInf(rate, 1) { // the rate is about to change, so wants cannot be weighed against it
		f.share = 1 / busy
	}
	return f
}
