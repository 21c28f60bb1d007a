package limiter

import "time"

// slack is the idle time that a bucket makes up for, since timers run late.
const slack = 50 * time.Millisecond

// bucket spaces one worker's calls. A call goes when nothing is owed, and then owes its cost.
type bucket struct {
	level float64
	burst float64 // credit beyond the slack
	at    time.Time
}

// refill brings the level up to now. At a rate of zero there is no limit, and nothing is owed.
func (b *bucket) refill(rate float64, now time.Time) {
	if rate == 0 {
		b.level = 0
		b.at = now
	} else if now.After(b.at) {
		b.level = min(b.level+rate*now.Sub(b.at).Seconds(), b.burst+rate*slack.Seconds())
		b.at = now
	}
}

// wait is how long the level takes to reach need.
func (b *bucket) wait(need, rate float64, now time.Time) time.Duration {
	b.refill(rate, now)
	if rate == 0 || b.level >= need {
		return 0
	}
	seconds := min((need-b.level)/rate, 1e6)
	return time.Duration(seconds*float64(time.Second)) + time.Microsecond
}
