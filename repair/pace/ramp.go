package pace

import "time"

const (
	quickestRamp = 30 * time.Millisecond
	slowestRamp  = 300 * time.Millisecond
)

// rampTime is how long the calls in flight take to grow by a factor of e, so
// that a 429 or a dead endpoint shows before the whole backlog is sent. News
// is slower in a fleet, and slower still where the board or the machine lags.
func rampTime(workers int, lag time.Duration) time.Duration {
	return min(time.Duration(min(workers, 3))*max(quickestRamp, 2*lag), slowestRamp)
}

// ramp limits how fast the number of calls in flight may set new records.
type ramp struct {
	era, flying, peak int
	next              time.Time
}

func (r *ramp) restart() { *r = ramp{era: r.era + 1} }

func (r *ramp) wait(now time.Time) time.Duration {
	if r.flying < r.peak {
		return 0
	}
	return r.next.Sub(now)
}

func (r *ramp) take(growth time.Duration, now time.Time) {
	if r.flying++; r.flying > r.peak {
		r.peak++
		// Steps are shorter than a timer's, so a late timer may make several.
		step := growth / time.Duration(r.peak)
		r.next = latest(r.next, now.Add(-growth/8)).Add(step)
	}
}
