package pace

import (
	"cmp"
	"math"
	"time"

	"github.com/emend/emend/budget"
	"github.com/emend/emend/repair"
)

// slack is the idle time that a bucket makes up for, since timers run late.
const slack = 50 * time.Millisecond

// bucket spaces one worker's calls. A call goes when nothing is owed, and then owes its cost.
type bucket struct {
	level float64
	burst float64 // credit beyond the slack
	at    time.Time
}

// wait refills at rate, and is how long the level takes to reach need.
func (b *bucket) wait(need, rate float64, now time.Time) time.Duration {
	if rate == 0 {
		b.level, b.at = 0, now
		return 0
	}
	if now.After(b.at) {
		b.level = min(b.level+rate*now.Sub(b.at).Seconds(), b.burst+rate*slack.Seconds())
		b.at = now
	}
	if b.level >= need {
		return 0
	}
	return seconds((need-b.level)/rate) + time.Microsecond
}

// seat is one worker's place in the fleet at an endpoint.
type seat struct {
	share         float64 // of the fleet's rate
	rank, workers int

	// Others' accepted calls a second before the pause, from those that have
	// said, and the part of the fleet's busy workers that those and this one make up.
	got, heard float64
}

// throttle keeps one worker to its share of an endpoint's rate: the rate that
// is stated, in config or headers, and the one that 429s have shown.
type throttle struct {
	seat
	requests, tokens stated
	scale            scale

	learned bucket
	plan    plan
	pause   pause
	paused  bool // the pause has not been learned from yet

	since time.Time // the start of the count
	took  float64   // calls that were not refused
	got   float64   // their rate when the last pause ended
}

// draw is what a call took from the stated limits.
type draw struct {
	cost             float64 // tokens
	requests, tokens float64 // the running totals after it
	told             bool    // a limit was known
}

func (t *throttle) configure(e Endpoint) {
	t.requests.configure(e.RPM)
	t.tokens.configure(e.TPM)
	t.scale.countsCap = t.scale.countsCap || e.CountsCap
}

// stated is the stated limits in calls a second, or zero.
func (t *throttle) stated() float64 {
	return lower(t.requests.rate(), t.tokens.rate()/max(t.scale.usual, 1))
}

// wait is how long c must wait.
func (t *throttle) wait(c *call, now time.Time) time.Duration {
	if now.Before(t.pause.Until) {
		return t.pause.Until.Sub(now)
	}
	if t.paused {
		t.reopen()
	}
	if start := t.plan.Start.Add(turn * time.Duration(min(t.rank, 10))); !t.plan.Dry.IsZero() && now.Before(start) {
		return start.Sub(now) // it may well refuse again, so workers ask in turn
	}
	t.plan.expire(now)
	extra := t.scale.cost(c.size) - t.scale.usual
	return max(t.learned.wait(0, t.share*t.plan.pace(now), now),
		t.requests.wait(0, t.share, now), t.tokens.wait(extra, t.share, now))
}

func (t *throttle) take(c *call, now time.Time) {
	if t.plan.Rate == 0 && now.Sub(t.since) > 2*time.Second {
		t.since, t.took = now, 0 // a quiet past says nothing of the limit
	}
	t.took++
	t.learned.level--
	cost := t.scale.cost(c.size)
	t.scale.usual = blend(t.scale.usual, cost)
	c.draw = draw{cost, t.requests.take(1), t.tokens.take(cost), t.stated() > 0}
}

// refund takes a refused call out of the count.
func (t *throttle) refund(c *call) {
	if !c.sent.Before(t.since) {
		t.took--
	}
}

// hear learns from an answer's usage and rate-limit headers.
func (t *throttle) hear(c *call, u budget.Usage, q repair.Quota, now time.Time) {
	if u.Tokens() > 0 {
		t.scale.learn(c.size, u, q.Tokens)
		cost := t.scale.actual(c.size, u)
		t.tokens.level += c.draw.cost - cost
		if c.draw.cost > 2*cost || cost > 2*c.draw.cost {
			t.scale.usual = cost
		}
	}
	bursts := t.plan.Told == 0
	t.requests.hear(q.Requests, reading{c.sent, c.draw.requests, 1, bursts}, t.seat, now)
	t.tokens.hear(q.Tokens, reading{c.sent, c.draw.tokens, t.scale.usual, bursts}, t.seat, now)
}

// calls is the fleet's pace in calls a second, or infinity.
func (t *throttle) calls(now time.Time) float64 {
	return cmp.Or(lower(t.plan.pace(now), t.stated()), math.Inf(1))
}

// soon is how many calls this worker could send within the backlog time.
func (t *throttle) soon(now time.Time) int {
	n := t.share * t.calls(now) * backlog.Seconds()
	if now.Before(t.pause.Until) {
		n = min(n, max(t.took, 1))
	}
	return int(min(n, unlimited))
}

// refuse pauses for a 429, and says whether the pause is a new one.
func (t *throttle) refuse(c *call, e *repair.CallError, now time.Time) bool {
	wait := min(cmp.Or(e.RetryAfter, time.Second), longestWait)
	if t.workers > 1 {
		wait = max(wait, 2*turn) // time for the counts to go round
	}
	if c.sent.Before(t.pause.Until) {
		t.pause.Until = latest(t.pause.Until, now.Add(wait))
		return false
	}
	if t.took == 0 && !t.plan.Dry.IsZero() {
		reset := cmp.Or(max(e.Quota.Requests.Reset, e.Quota.Tokens.Reset), longestGap)
		wait = max(wait, min(now.Sub(t.plan.Dry)/4, reset, longestGap))
	}
	told := c.draw.told && 2*c.draw.cost > t.scale.cost(c.size) // a call charged far too little kept to no limit
	t.pause, t.paused = pause{At: now, Until: now.Add(wait), From: t.since, Before: t.plan, Told: told}, true
	return true
}

// adopt joins another worker's pause, and says whether it is a new one.
func (t *throttle) adopt(p pause) bool {
	if p.overlaps(t.pause) {
		t.pause.Until = latest(t.pause.Until, p.Until)
	} else if p.At.After(t.pause.At) {
		t.pause, t.paused = p, true
		return true
	}
	return false
}

// lift ends a pause early.
func (t *throttle) lift(now time.Time) {
	if now.Before(t.pause.Until) {
		t.pause.Until, t.plan, t.paused = now, plan{Start: now}, false
	}
}

// stalled is since when the endpoint has accepted nothing.
func (t *throttle) stalled() time.Time {
	if t.took > 0 {
		return t.pause.At
	}
	return cmp.Or(t.plan.Dry, t.pause.At)
}

// accepted is this worker's calls a second up to the end of the last pause.
func (t *throttle) accepted() float64 {
	if !t.paused {
		return t.got
	}
	return t.took / max(t.pause.Until.Sub(t.since).Seconds(), 1e-3)
}

// reopen makes the plan that follows a pause. Workers restart one after another.
func (t *throttle) reopen() {
	t.got = t.accepted()
	t.plan = t.pause.next((t.got+t.seat.got)/cmp.Or(t.heard, 1), t.stated())
	t.paused, t.since, t.took = false, t.pause.Until, 0
	behind := float64(t.rank) / float64(t.workers)
	t.learned = bucket{level: -behind, at: t.since}
	t.requests.bucket = t.learned
	t.tokens.bucket = bucket{level: -behind * t.scale.usual, at: t.since}
}

// blend is a moving average that starts at its first sample.
func blend(mean, sample float64) float64 {
	if mean == 0 {
		return sample
	}
	return mean + (sample-mean)/16
}
