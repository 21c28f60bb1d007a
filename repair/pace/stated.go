package pace

import (
	"cmp"
	"time"

	"github.com/emend/emend/budget"
	"github.com/emend/emend/repair"
)

// margin is the part of a stated limit that is used. Calls do not arrive
// quite as evenly as they leave.
const margin = 0.99

// stated follows one limit, on requests or on tokens, that the config or the
// provider's headers give.
type stated struct {
	bucket
	config, header float64   // a second; zero is unknown
	heard          time.Time // when the header last came
	read           time.Time // when the call was sent whose header set the level
	total          float64   // all that this worker has drawn

	// The capacities that headers have implied. A bucket's stays the same.
	least, most float64
}

// reading places a header among this worker's calls.
type reading struct {
	sent   time.Time
	total  float64 // drawn up to that call
	unit   float64 // the usual cost of a call
	bursts bool    // the provider has not refused a burst that its headers allowed
}

func (s *stated) configure(perMinute int64) {
	if rate := float64(perMinute) / 60; rate > 0 {
		s.config = lower(s.config, rate)
	}
}

func (s *stated) rate() float64 {
	return margin * lower(s.config, s.header)
}

// wait is how long a call must wait that costs extra more than is usual.
func (s *stated) wait(extra, share float64, now time.Time) time.Duration {
	if s.header > 0 && now.Sub(s.heard) > memory {
		s.header, s.burst = 0, 0
	}
	return s.bucket.wait(min(max(extra, 0), s.burst), share*s.rate(), now)
}

func (s *stated) take(cost float64) (total float64) {
	s.level -= cost
	s.total += cost
	return s.total
}

// hear takes the limit from a header. Where bursts are safe it also sets the
// level by what remains, which corrects wrong estimates and allows for other
// users of the key.
func (s *stated) hear(a repair.Allowance, r reading, at seat, now time.Time) {
	rate := perSecond(a)
	if rate == 0 || r.sent.Before(s.read) {
		return
	}
	s.bucket.wait(0, at.share*s.rate(), now)
	if rate != s.header {
		s.least, s.most = 0, 0
	}
	s.header, s.heard, s.read, s.burst = rate, now, r.sent, 0
	workers, remaining := float64(at.workers), float64(a.Remaining)
	capacity := min(remaining+rate*a.Reset.Seconds(), max(float64(a.Limit), remaining))
	// The older the header, the more the others may have drawn unseen.
	reserve := (2*workers-1)*r.unit + min(rate, capacity)*(0.1+min(now.Sub(r.sent).Seconds(), 1)*(1-1/workers)/2)
	s.least, s.most = lower(s.least, capacity), max(s.most, capacity)
	// A short window gives back nothing between its ends, and a burst into one gains little.
	windowed := s.most < 5*rate && s.most > 1.25*s.least+2*r.unit
	evenly := windowed || !r.bursts && a.Period <= time.Minute || s.config > 0 && s.config < rate
	if evenly || remaining < 0 || capacity < reserve+r.unit {
		return
	}
	// The header is as old as the call: the fleet has drawn more since, and time has refilled.
	remaining += rate*now.Sub(r.sent).Seconds() - (s.total-r.total)/at.share
	spare := min(remaining, capacity) - reserve
	s.burst, s.level = (capacity-reserve)/workers, min(spare/workers, spare*at.share)
}

// firstHand is the limit in a recent header, or zero.
func (s *stated) firstHand(now time.Time) float64 {
	if now.Sub(s.read) > time.Minute {
		return 0
	}
	return s.header
}

// hearsay takes another worker's word for the limit, until a header comes.
func (s *stated) hearsay(rate float64, now time.Time) {
	if s.header == 0 && rate > 0 {
		s.bucket = bucket{at: now}
		s.header, s.heard = rate, now
	}
}

func perSecond(a repair.Allowance) float64 {
	if a.Limit <= 0 {
		return 0
	}
	return float64(a.Limit) / cmp.Or(a.Period, time.Minute).Seconds()
}

// size is a request's input bound and output cap.
type size struct{ input, output float64 }

// scale estimates what a call counts against a token limit.
type scale struct {
	countsCap bool
	perByte   float64 // input tokens for each unit of the bound
	output    float64 // the usual reply
	usual     float64 // the usual cost

	// counted is the least part of input plus cap that the provider's headers
	// have shown as used after a call. Zero means no header yet.
	counted float64
}

func (s *scale) cost(z size) float64 {
	return s.weigh(z, z.input*cmp.Or(s.perByte, 0.25), min(s.output, z.output))
}

func (s *scale) actual(z size, u budget.Usage) float64 {
	return s.weigh(z, float64(u.InputTokens), float64(u.OutputTokens))
}

func (s *scale) weigh(z size, input, output float64) float64 {
	if !s.countsCap {
		return input + output
	}
	return max(input+output, cmp.Or(s.counted, 1)*(input+z.output))
}

// refused learns that the cap counts, from a 429 that left room for all else.
// Nothing less is taken as proof, since a cost that is too high is never refused.
func (s *scale) refused(z size, q repair.Quota) {
	left := float64(q.Tokens.Remaining)
	if q.Tokens.Limit > 0 && left < z.input+z.output && left > max(2*s.cost(z), z.output/4) && (q.Requests.Limit == 0 || q.Requests.Remaining != 0) {
		s.countsCap = true
	}
}

func (s *scale) learn(z size, u budget.Usage, a repair.Allowance) {
	input := float64(u.InputTokens)
	s.perByte = blend(s.perByte, input/z.input)
	s.output = blend(s.output, float64(u.OutputTokens))
	rate := perSecond(a)
	if rate == 0 || a.Remaining < 0 {
		return
	}
	// Either figure covers at least this call, unless it means something else.
	for _, used := range []float64{float64(a.Limit - a.Remaining), rate * a.Reset.Seconds()} {
		if used > input/2 {
			s.counted = min(cmp.Or(s.counted, 1), used/(input+z.output))
		}
	}
}
