package store

import "time"

// The beat of a delay is the longest of these, or of the doublings between them, that fits into it beatsPerDelay times.
const (
	shortestBeat  = time.Second / 64
	longestBeat   = 16 * time.Second
	beatsPerDelay = 4
)

// OnBeat shortens a delay for [Delivery.HandBack] by less than a quarter, so that it ends together with those of other jobs.
//
// Whenever a delay ends, the server walks all of the consumer's unacknowledged messages, and delivers nothing
// meanwhile. If thousands of jobs waited until moments of their own, it would do little else.
func OnBeat(now time.Time, delay time.Duration) time.Duration {
	for beat := longestBeat; beat >= shortestBeat; beat /= 2 {
		if beat*beatsPerDelay <= delay {
			return now.Add(delay).Truncate(beat).Sub(now)
		}
	}
	return delay
}
