package pace

import "time"

// rampTime is how long the calls in flight take to grow by a factor of e.
// A fleet takes twice as long. A 429 or a dead endpoint then shows
// before the whole backlog is sent.
const rampTime = 30 * time.Millisecond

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

func (r *ramp) take(workers int, now time.Time) {
	if r.flying++; r.flying > r.peak {
		r.peak++
		// Steps are shorter than a timer's, so a late timer may make several.
		step := rampTime * time.Duration(min(workers, 2)) / time.Duration(r.peak)
		r.next = latest(r.next, now.Add(-2*time.Millisecond)).Add(step)
	}
}
