package limiter

import (
	"cmp"
	"time"

	"github.com/emend/emend/repair"
)

// margin is the part of a stated limit that is used. Calls do not arrive quite as evenly as they leave.
const margin = 0.99

// stated follows one limit, on requests or on tokens, that the config or the
// provider's headers give. Calls are spaced evenly under it, except that they
// may burst into what a header says remains.
type stated struct {
	bucket

	// The limits are in units a second. Zero is unknown.
	configured, reported float64

	reportedAt time.Time // when this worker or another last had a header
	readSent   time.Time // when the call was sent whose header was last read
	taken      float64   // by this worker, ever

	// The capacities that headers have implied. A token bucket's stays the same.
	leastCapacity, mostCapacity float64
}

// header is a provider's word on one limit, with its place among this worker's calls.
type header struct {
	repair.Allowance
	sent     time.Time
	taken    float64 // up to that call
	unit     float64 // the usual cost of a call
	mayBurst bool    // the provider has not refused a burst that its headers allowed
}

func (s *stated) rate() float64 { return margin * lower(s.configured, s.reported) }

// wait is how long a call must wait that costs extra more than is usual.
func (s *stated) wait(extra, share float64, now time.Time) time.Duration {
	if now.Sub(s.reportedAt) > memory {
		s.reported = 0
		s.burst = 0
	}
	return s.bucket.wait(min(max(extra, 0), s.burst), share*s.rate(), now)
}

// take returns all that has been taken so far.
func (s *stated) take(cost float64) float64 {
	s.level -= cost
	s.taken += cost
	return s.taken
}

// read takes the limit from a header. Where bursts are safe it also sets the
// level by what remains, which corrects wrong estimates and allows for other users of the key.
func (s *stated) read(h header, f fleet, now time.Time) {
	rate := perSecond(h.Allowance)
	if rate == 0 || h.sent.Before(s.readSent) {
		return
	}
	s.refill(f.share*s.rate(), now)
	remaining := float64(h.Remaining)
	capacity := min(remaining+rate*h.Reset.Seconds(), max(float64(h.Limit), remaining))
	s.note(rate, capacity)
	s.reportedAt = now
	s.readSent = h.sent
	s.burst = 0

	// Some of the capacity is left alone: a call or two for each worker, and
	// what the others may have taken unseen, which grows with the header's age.
	workers, age := float64(f.workers), now.Sub(h.sent).Seconds()
	unseen := min(rate, capacity) * (0.1 + min(age, 1)*(1-1/workers)/2)
	reserve := (2*workers-1)*h.unit + unseen
	if !s.allowsBursts(h) || capacity < reserve+h.unit {
		return
	}
	takenSince := (s.taken - h.taken) / f.share
	spare := min(remaining+rate*age-takenSince, capacity) - reserve
	s.burst = (capacity - reserve) / workers
	s.level = min(spare/workers, spare*f.share)
}

func (s *stated) note(rate, capacity float64) {
	if rate != s.reported {
		s.leastCapacity = 0
		s.mostCapacity = 0
	}
	s.reported = rate
	s.leastCapacity = lower(s.leastCapacity, capacity)
	s.mostCapacity = max(s.mostCapacity, capacity)
}

func (s *stated) allowsBursts(h header) bool {
	// A short window gives back nothing between its ends, and a burst into one gains little.
	shortWindow := s.mostCapacity < 5*s.reported && s.mostCapacity > 1.25*s.leastCapacity+2*h.unit
	burstWasRefused := !h.mayBurst && h.Period <= time.Minute
	configIsLower := s.configured > 0 && s.configured < s.reported
	return h.Remaining >= 0 && !shortWindow && !burstWasRefused && !configIsLower
}

// ownReport is the limit in a header that this worker has had lately, or zero.
func (s *stated) ownReport(now time.Time) float64 {
	if now.Sub(s.readSent) > time.Minute {
		return 0
	}
	return s.reported
}

// adopt takes the limit that another worker has been told, until a header comes.
func (s *stated) adopt(rate float64, now time.Time) {
	if s.reported == 0 && rate > 0 {
		s.bucket = bucket{at: now}
		s.reported = rate
		s.reportedAt = now
	}
}

func perSecond(a repair.Allowance) float64 {
	if a.Limit <= 0 {
		return 0
	}
	return float64(a.Limit) / cmp.Or(a.Period, time.Minute).Seconds()
}
