// Package share divides an endpoint's rate limit among the workers of a fleet.
//
// Each worker tells the others how many calls a second it could use. One that
// wants less than an even share gets what it wants, and the rest is split evenly.
package share

import (
	"slices"
	"time"
)

// Fair is the part of a limit that is left for a worker that wants all it can
// get, when the others want these parts of it. It sorts wants.
func Fair(wants []float64) float64 {
	slices.Sort(wants)
	left := 1.0
	for i, want := range wants {
		sharers := len(wants) - i + 1
		if even := left / float64(sharers); want >= even {
			return even
		}
		left -= want
	}
	return left
}

// Demand measures how many calls a second a worker could use. The zero value is ready to use.
type Demand struct {
	since time.Time
	sent  int     // since then
	rate  float64 // over about the last second
}

const (
	shortestSample = 250 * time.Millisecond

	// idleRate is so low that it counts as no demand.
	idleRate = 0.05

	// headroom rounds a want up, since shares that add up to more than the limit bring a 429.
	headroom = 1.2
)

// Sent counts one call.
func (d *Demand) Sent() { d.sent++ }

// Want is the recent rate of calls plus the rate that would serve those that wait.
// A pause, of which the latest ended at pausedUntil, does not lessen it.
func (d *Demand) Want(waitingRate float64, pausedUntil, now time.Time) float64 {
	if sample := now.Sub(d.since); sample > shortestSample {
		rate := (d.rate + float64(d.sent)/sample.Seconds()) / 2
		if pausedUntil.After(d.since) {
			rate = max(rate, d.rate)
		}
		if rate < idleRate {
			rate = 0
		}
		*d = Demand{since: now, rate: rate}
	}
	return headroom * (d.rate + waitingRate)
}
