// Package breaker stops calls that are bound to fail, and says when to try again.
//
//	Closed ──Trip──▶ Open ──Probe──▶ HalfOpen ──Close──▶ Closed
//	                  ▲                  │
//	                  └───────Trip───────┘
//
// It reads no clock and is not safe for concurrent use.
package breaker

import (
	"time"

	"github.com/emend/emend/repair"
)

// State is where a [Breaker] stands.
type State int

// The states of a breaker.
const (
	// Closed lets every call through.
	Closed State = iota

	// Open lets none through, until a probe is due.
	Open

	// HalfOpen has one probe in flight.
	HalfOpen
)

// Probes are a third of the trouble's age apart, within these bounds, so that a
// blip ends quickly and a long outage costs few calls.
const (
	shortestGap = 200 * time.Millisecond
	longestGap  = 28 * time.Second

	// longestAsked caps a Retry-After, so that a wrong one is found out.
	longestAsked = 58 * time.Second
)

// Breaker is closed in its zero value. Its fields are for reading.
type Breaker struct {
	State State

	// Since is when it opened, and Cause the latest failure.
	Since time.Time
	Cause *repair.CallError

	// NextProbe is when a probe is due, and FailedProbes counts those since it opened.
	NextProbe    time.Time
	FailedProbes int
}

// Trip opens the breaker for a failure: the first, or that of its probe. While it is open a failure is no news.
func (b *Breaker) Trip(cause *repair.CallError, now time.Time) {
	switch b.State {
	case Open:
		return
	case Closed:
		b.Since = now
	case HalfOpen:
		b.FailedProbes++
	}
	gap := min(max(now.Sub(b.Since)/3, shortestGap), longestGap)
	b.State = Open
	b.Cause = cause
	b.NextProbe = now.Add(max(gap, min(cause.RetryAfter, longestAsked)))
}

// ProbeDue reports whether [Breaker.Probe] may be called.
func (b *Breaker) ProbeDue(now time.Time) bool { return b.State == Open && !now.Before(b.NextProbe) }

// Probe lets one call through. Its end must be told by Close, Trip or CancelProbe.
func (b *Breaker) Probe() { b.State = HalfOpen }

// CancelProbe takes back a probe that showed nothing, so that another is due.
func (b *Breaker) CancelProbe() {
	if b.State == HalfOpen {
		b.State = Open
	}
}

// Close lets every call through again.
func (b *Breaker) Close() { *b = Breaker{} }
