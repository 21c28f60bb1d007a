package limiter

import (
	"cmp"
	"time"
)

// Pause is the fleet's stop after a 429. Every worker derives the same next plan from it.
type Pause struct {
	At    time.Time `json:"at"`
	Until time.Time `json:"until"`

	// Since is when the endpoint began to refuse every call, and Asked when it said to try again.
	Since time.Time `json:"since,omitzero"`
	Asked time.Time `json:"asked,omitzero"`

	// From is the start of the run of calls that it ended, and Before the plan of that run.
	From   time.Time `json:"from"`
	Before plan      `json:"before"`

	// KeptToStated says that the refused call kept to a stated limit.
	KeptToStated bool `json:"told,omitzero"`
}

func (p *Pause) overlaps(q Pause) bool { return p.At.Before(q.Until) && q.At.Before(p.Until) }

func (p *Pause) extend(until time.Time) {
	if until.After(p.Until) {
		p.Until = until
	}
}

// plan is the fleet's pace from one pause to the next. It keeps to Rate for
// Steady seconds and then climbs, ever faster, to find a limit that has been raised.
type plan struct {
	Start time.Time `json:"start"`

	// Rate is in calls a second; zero sets no pace.
	Rate float64 `json:"rate,omitzero"`

	// Climb is the seconds after Steady in which the pace doubles.
	Steady float64 `json:"calm,omitzero"`
	Climb  float64 `json:"climb,omitzero"`

	// StatedFailed counts recent pauses that came in spite of a stated limit.
	StatedFailed int `json:"told,omitzero"`

	// Slowdowns counts plans in a row that slowed down and were refused all the same.
	Slowdowns int `json:"falls,omitzero"`

	// RefusingSince is since when nothing has been accepted, or zero.
	RefusingSince time.Time `json:"dry,omitzero"`
}

const (
	// A first plan climbs fast, since one 429 may have been a stray.
	firstClimb = 2.0

	// Later plans climb for this many pauses, or calls if that takes longer,
	// which bounds the share of calls that are refused.
	climbPauses = 8.0
	climbCalls  = 80.0

	// longSteady is kept where a pause loses quota, which bounds the share lost.
	longSteady = 24.0

	// limitGone is the gain after which there is taken to be no limit.
	limitGone = 30.0

	// memory is how long a header, or a 429 in spite of one, is remembered.
	memory = 5 * time.Minute
)

func (p *plan) pace(now time.Time) float64 {
	if p.Rate == 0 {
		return 0
	}
	climbed := max(now.Sub(p.Start).Seconds()-p.Steady, 0) / p.Climb
	return p.Rate * (1 + climbed*climbed*climbed)
}

// expire drops what time has disproved.
func (p *plan) expire(now time.Time) {
	if p.pace(now) > limitGone*p.Rate {
		p.Rate = 0
	}
	if now.Sub(p.Start) > memory {
		p.StatedFailed = 0
	}
}

// nextPlan is the plan to follow the pause. It rests on accepted: the calls a
// second that were accepted from the end of the last pause to the end of this
// one. A token bucket is equally full at both, so that is its very rate.
func (p *Pause) nextPlan(accepted, stated float64) plan {
	next := plan{Start: p.Until, StatedFailed: p.Before.StatedFailed, Climb: firstClimb}
	if accepted == 0 { // a long window or a provider in trouble: neither tells a rate
		next.RefusingSince = cmp.Or(p.Before.RefusingSince, p.At)
		return next
	}
	if p.KeptToStated {
		next.StatedFailed++
	}
	switch {
	case stated > 0 && next.StatedFailed < 2:
		// The stated limit gets a second chance, with no bursts.
	case stated > 0 && next.StatedFailed == 2 && accepted > 0.4*stated:
		// It gets a third, with a wider margin.
		next.Rate = 0.97 * stated
		next.Steady = longSteady
	case accepted < 0.45*p.Before.Rate:
		// The limit has been cut, or this 429 was a stray. The next one tells which.
	case p.Before.Rate == 0:
		next.Rate = p.firstRate(accepted)
	default:
		p.correct(&next, accepted)
	}
	return next
}

func (p *Pause) seconds() float64 { return p.Until.Sub(p.At).Seconds() }

// firstRate is the rate after calls that had no pace, or zero if they were too few to tell a limit from a stray 429.
func (p *Pause) firstRate(accepted float64) float64 {
	tooFew := accepted*p.seconds() < 3
	refusedAgain := p.At.Sub(p.Before.Start) < 3*time.Second
	if tooFew && !refusedAgain {
		return 0
	}
	// Calls that took no longer than the pause may be all that one window allows.
	if burst := p.At.Sub(p.From).Seconds() / p.seconds(); burst < 1.1 {
		return 0.97 * accepted * (1 + burst)
	}
	return accepted
}

// correct sets the rate after calls that had a pace. A limiter that counts in
// windows gives nothing back for a pause, so accepted is too low for it; its rate
// is the pace that it bore a window ago. That is tried first, and accepted if it fails.
func (p *Pause) correct(next *plan, accepted float64) {
	old, pause := p.Before, min(p.seconds(), 1)
	wasClimbing := old.pace(p.At) > 1.005*old.Rate
	lostQuota := accepted < 0.95*old.Rate
	refusedAtOnce := p.At.Sub(old.Start) < 2*time.Second

	next.Rate = accepted
	if wasClimbing {
		borne := max(0.99*old.pace(p.At.Add(-1500*time.Millisecond)), old.Rate)
		next.Rate = max(accepted, min(borne, 2*accepted))
		if lostQuota || (refusedAtOnce && old.Climb == firstClimb) {
			next.Steady = longSteady * pause
		}
	} else if lostQuota {
		next.Slowdowns = old.Slowdowns + 1
		if refusedAtOnce && old.Steady > 0 && old.Slowdowns == 0 { // the pace that was borne is only a little too high
			next.Rate = 0.9 * old.Rate
			next.Steady = old.Steady
		}
	}
	if nearLimit := accepted < 2*old.Rate; nearLimit {
		next.Climb = max(climbPauses*pause, climbCalls/max(next.Rate, 1))
	}
	if next.Slowdowns >= 3 { // these 429s do not come from the rate
		next.Rate = 0
		next.Slowdowns = 0
	}
}
