// Package limiter keeps one worker to its share of an endpoint's rate limit.
//
// Three things slow a call, and the slowest wins: the limits that config or
// headers state (stated.go), the pause after a 429, and the rate that those
// pauses have shown (learned.go). The package does no I/O, reads no clock and is
// not safe for concurrent use.
package limiter

import (
	"cmp"
	"math"
	"time"

	"github.com/emend/emend/budget"
	"github.com/emend/emend/repair"
)

const (
	// longestWait caps a Retry-After, so that a wrong or lifted one is found out.
	longestWait = 58 * time.Second

	// longestGuess caps a wait that the provider did not ask for.
	longestGuess = 28 * time.Second

	// turn is how long a worker needs to hear what the one before it has met.
	turn = 100 * time.Millisecond
)

// Limiter paces the calls to one endpoint.
type Limiter struct {
	fleet            fleet
	requests, tokens stated
	cost             costs

	// pause is the latest, and paused says that no plan has been made from it yet.
	pause  Pause
	paused bool

	// plan is the learned pace, to which spacing keeps.
	plan    plan
	spacing bucket

	// accepted counts the calls since countFrom that were not refused, and
	// lastAccepted was their rate when the last pause ended.
	countFrom    time.Time
	accepted     float64
	lastAccepted float64
}

// New returns the limiter of a worker that is alone, and knows of no limit.
func New() *Limiter { return &Limiter{fleet: fleet{workers: 1, share: 1, counted: 1}} }

// Config is what is known of an endpoint before any call. Zero means no limit.
type Config struct {
	RPM, TPM int64

	// CountsCap says that the output cap counts against the token limit.
	CountsCap bool
}

// Configure replaces the configured limits.
func (l *Limiter) Configure(c Config) {
	l.requests.configured = float64(c.RPM) / 60
	l.tokens.configured = float64(c.TPM) / 60
	l.cost.countsCap = l.cost.countsCap || c.CountsCap
}

// Call is what one call took from the limits.
type Call struct {
	size Size
	sent time.Time
	cost float64 // in tokens

	// requests and tokens are all that the worker had taken, this call included.
	requests, tokens float64

	// keptToStated says that a limit was stated when it was sent.
	keptToStated bool
}

// HasStatedLimit reports whether config or headers give a limit.
func (l *Limiter) HasStatedLimit() bool { return l.statedRate() > 0 }

// statedRate is the stated limits in calls a second, or zero.
func (l *Limiter) statedRate() float64 {
	return lower(l.requests.rate(), l.tokens.rate()/max(l.cost.usual, 1))
}

// fleetRate is the pace of all workers in calls a second, or infinity.
func (l *Limiter) fleetRate(now time.Time) float64 {
	return cmp.Or(lower(l.plan.pace(now), l.statedRate()), math.Inf(1))
}

// Wait is how long a call must wait before [Limiter.Take].
func (l *Limiter) Wait(size Size, now time.Time) time.Duration {
	if now.Before(l.pause.Until) {
		return l.pause.Until.Sub(now)
	}
	if l.paused {
		l.endPause()
	}
	// An endpoint that has accepted nothing may well refuse again, so workers ask in turn.
	ourTurn := l.plan.Start.Add(turn * time.Duration(min(l.fleet.rank, 10)))
	if !l.plan.RefusingSince.IsZero() && now.Before(ourTurn) {
		return ourTurn.Sub(now)
	}
	l.plan.expire(now)
	share := l.fleet.share
	return max(
		l.spacing.wait(0, share*l.plan.pace(now), now),
		l.requests.wait(0, share, now),
		l.tokens.wait(l.cost.estimate(size)-l.cost.usual, share, now))
}

// Take counts a call that goes out now.
func (l *Limiter) Take(size Size, now time.Time) Call {
	if l.plan.Rate == 0 && now.Sub(l.countFrom) > 2*time.Second { // a quiet past says nothing of the limit
		l.countFrom = now
		l.accepted = 0
	}
	l.accepted++
	l.spacing.level--
	cost := l.cost.estimate(size)
	l.cost.usual = blend(l.cost.usual, cost)
	return Call{
		size: size, sent: now, cost: cost,
		requests: l.requests.take(1), tokens: l.tokens.take(cost), keptToStated: l.HasStatedLimit(),
	}
}

// Answered learns from a call's usage and rate-limit headers.
func (l *Limiter) Answered(c Call, u budget.Usage, q repair.Quota, now time.Time) {
	if u.Tokens() > 0 {
		actual := l.cost.learn(c, u, q.Tokens)
		l.tokens.level += c.cost - actual
	}
	mayBurst := l.plan.StatedFailed == 0
	l.requests.read(header{q.Requests, c.sent, c.requests, 1, mayBurst}, l.fleet, now)
	l.tokens.read(header{q.Tokens, c.sent, c.tokens, l.cost.usual, mayBurst}, l.fleet, now)
}

// NotAccepted takes a call that was refused, or never sent, out of the count.
func (l *Limiter) NotAccepted(c Call) {
	if !c.sent.Before(l.countFrom) {
		l.accepted--
	}
}

// Record429 pauses the endpoint for a 429, and reports whether the pause is a new one.
func (l *Limiter) Record429(c Call, e *repair.CallError, now time.Time) bool {
	l.cost.learnFromRefusal(c.size, e.Quota)
	wait := min(cmp.Or(e.RetryAfter, time.Second), longestWait)
	if l.fleet.workers > 1 {
		wait = max(wait, 2*turn) // time for the counts to go round
	}
	if c.sent.Before(l.pause.Until) { // it was on its way when the pause began
		l.pause.extend(now.Add(wait))
		return false
	}
	since := now
	if l.accepted == 0 && !l.plan.RefusingSince.IsZero() {
		// The longer it has refused all calls, the less often it is asked, unless its window is about to end.
		since = l.plan.RefusingSince
		reset := cmp.Or(max(e.Quota.Requests.Reset, e.Quota.Tokens.Reset), longestGuess)
		wait = max(wait, min(now.Sub(since)/4, reset, longestGuess))
	}
	undercharged := 2*c.cost <= l.cost.estimate(c.size)
	l.paused = true
	l.pause = Pause{
		At: now, Until: now.Add(wait), Since: since, Asked: now.Add(e.RetryAfter),
		From: l.countFrom, Before: l.plan, KeptToStated: c.keptToStated && !undercharged,
	}
	return true
}

// Pause is the latest pause, which may be over.
func (l *Limiter) Pause() Pause { return l.pause }

// Lift ends a pause early, and forgets the learned rate.
func (l *Limiter) Lift(now time.Time) {
	if now.Before(l.pause.Until) {
		l.pause.Until = now
		l.pause.Since = now
		l.plan = plan{Start: now}
		l.paused = false
	}
}

// CallsWithin is about how many calls this worker could send in so much time.
func (l *Limiter) CallsWithin(d time.Duration, now time.Time) int {
	n := l.fleet.share * l.fleetRate(now) * d.Seconds()
	if now.Before(l.pause.Until) {
		n = min(n, max(l.accepted, 1))
	}
	return int(min(n, math.MaxInt32))
}

// acceptedRate is this worker's accepted calls a second, up to the end of the last pause.
func (l *Limiter) acceptedRate() float64 {
	if !l.paused {
		return l.lastAccepted
	}
	return l.accepted / max(l.pause.Until.Sub(l.countFrom).Seconds(), 1e-3)
}

// endPause makes the plan that follows a pause. Workers start again one after another.
func (l *Limiter) endPause() {
	l.lastAccepted = l.acceptedRate()
	fleetAccepted := (l.lastAccepted + l.fleet.othersAccepted) / l.fleet.counted
	l.plan = l.pause.nextPlan(fleetAccepted, l.statedRate())
	l.paused = false
	l.countFrom = l.pause.Until
	l.accepted = 0

	behind := float64(l.fleet.rank) / float64(l.fleet.workers)
	l.spacing = bucket{level: -behind, at: l.pause.Until}
	l.requests.bucket = l.spacing
	l.tokens.bucket = bucket{level: -behind * l.cost.usual, at: l.pause.Until}
}

// lower is the lower of two limits, where zero is none.
func lower(a, b float64) float64 { return min(cmp.Or(a, b), cmp.Or(b, a)) }

// blend is a moving average that starts at its first sample.
func blend(mean, sample float64) float64 {
	if mean == 0 {
		return sample
	}
	return mean + (sample-mean)/16
}
