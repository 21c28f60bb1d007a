package pace

import (
	"cmp"
	"time"
)

// pause is the fleet's stop after a 429. Every worker derives the same next
// plan from it.
type pause struct {
	At     time.Time `json:"at"`
	Until  time.Time `json:"until"`
	From   time.Time `json:"from"` // the start of the run that it ended
	Before plan      `json:"before"`

	// Told says that the refused call kept to a stated limit.
	Told bool `json:"told,omitzero"`
}

func (p pause) overlaps(q pause) bool { return p.At.Before(q.Until) && q.At.Before(p.Until) }

// plan is the fleet's pace from one pause to the next. It keeps to Rate for
// Calm seconds and then climbs, ever faster, to find a limit that has been raised.
type plan struct {
	Start time.Time `json:"start"`

	// Rate is in calls a second; zero sets no pace.
	Rate float64 `json:"rate,omitzero"`

	// Climb is the seconds after Calm in which the pace doubles.
	Calm  float64 `json:"calm,omitzero"`
	Climb float64 `json:"climb,omitzero"`

	// Told counts recent pauses that came in spite of a stated limit.
	Told int `json:"told,omitzero"`

	// Falls counts plans in a row that slowed down and were refused all the same.
	Falls int `json:"falls,omitzero"`

	// Dry is since when nothing has been accepted.
	Dry time.Time `json:"dry,omitzero"`
}

const (
	// A first plan climbs fast, since one 429 may have been a stray.
	firstClimb = 2.0

	// Later plans climb for this many pauses, or calls if that takes longer,
	// which bounds the share of calls that are refused.
	climbPauses = 8.0
	climbCalls  = 80.0

	// longCalm is kept where a pause loses quota, which bounds the share lost.
	longCalm = 24.0

	// freeGain is the climb after which the limit is taken to be gone.
	freeGain = 30.0

	// memory is how long a run of calls without a 429 must be to clear the record.
	memory = 5 * time.Minute
)

func (p *plan) pace(now time.Time) float64 {
	if p.Rate == 0 {
		return 0
	}
	x := max(now.Sub(p.Start).Seconds()-p.Calm, 0) / p.Climb
	return p.Rate * (1 + x*x*x)
}

// expire drops what time has disproved.
func (p *plan) expire(now time.Time) {
	if p.pace(now) > freeGain*p.Rate {
		p.Rate = 0
	}
	if p.Told > 0 && now.Sub(p.Start) > memory {
		p.Told = 0
	}
}

// next is the plan to follow the pause, given got: the calls a second that were
// accepted from the end of the last pause to the end of this one. A limiter is
// in the same state at both, so for a token bucket that is its very rate.
func (p pause) next(got, stated float64) plan {
	old, rest := p.Before, p.Until.Sub(p.At).Seconds()
	n := plan{Start: p.Until, Told: old.Told, Climb: firstClimb}
	if got == 0 {
		// A long window or a provider in trouble: neither tells a rate.
		n.Dry = cmp.Or(old.Dry, p.At)
		return n
	}
	if p.Told {
		n.Told++
	}
	switch {
	case stated > 0 && n.Told < 2:
		// The stated limit gets a second chance, with no bursts.
	case stated > 0 && n.Told == 2 && got > 0.4*stated:
		n.Rate, n.Calm = 0.97*stated, longCalm // and a third, with a wider margin
	case got < 0.45*old.Rate:
		// The limit has been cut, or this 429 was a stray. The next one tells which.
	case old.Rate > 0:
		p.refine(&n, got, min(rest, 1))
	case got*rest >= 3 || p.At.Sub(old.Start) < 3*time.Second:
		// Fewer calls than that do not tell a limit from a stray 429.
		// After a quick burst, the count may be all that a window allows.
		n.Rate = got
		if burst := p.At.Sub(p.From).Seconds() / rest; burst < 1.1 {
			n.Rate *= 0.97 * (1 + burst)
		}
	}
	return n
}

// refine sets the rate after a paced run. A limiter that counts in windows
// gives nothing back for a pause, so got is too low for it; its rate is the
// pace that it bore a window ago. That is tried first, and got if it fails.
func (p pause) refine(n *plan, got, rest float64) {
	old := p.Before
	n.Rate = got
	switch {
	case old.pace(p.At) > 1.005*old.Rate:
		sustained := max(0.99*old.pace(p.At.Add(-1500*time.Millisecond)), old.Rate)
		n.Rate = max(got, min(sustained, 2*got))
		if got < 0.95*old.Rate || old.Climb == firstClimb && p.At.Sub(old.Start) < 2*time.Second {
			n.Calm = longCalm * rest
		}
	case got < 0.95*old.Rate:
		n.Falls = old.Falls + 1
		if old.Calm > 0 && old.Falls == 0 && p.At.Sub(old.Start) < 2*time.Second {
			n.Rate, n.Calm = 0.9*old.Rate, old.Calm
		}
	}
	if got < 2*old.Rate {
		n.Climb = max(climbPauses*rest, climbCalls/max(n.Rate, 1))
	}
	if n.Falls >= 3 {
		n.Rate, n.Falls = 0, 0 // these 429s do not come from the rate
	}
}
