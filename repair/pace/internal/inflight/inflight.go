// Package inflight decides how many calls one worker may have in flight at an endpoint.
//
// The number starts low and grows quickly, so that a dead endpoint shows before
// the whole backlog is sent. It is cut when the server says that it is busy, or
// is seen to queue calls, and then grows slowly. The package reads no clock and
// is not safe for concurrent use.
package inflight

import (
	"math"
	"time"
)

// Limit counts the calls in flight. The zero value is ready to use.
type Limit struct {
	// Configured, unless zero, is never passed.
	Configured int

	calls int

	// learned is what the server can take, or zero while it takes all. It was last cut after cutAt calls were sent.
	learned float64
	cutAt   int

	// Calls are numbered as they are sent.
	sent, answered int

	// newestAnswered is the last sent of the calls that got a reply.
	newestAnswered Call
	lastAnswer     time.Time
	quickest       time.Duration

	ramp ramp
}

// Call is one call in flight.
type Call struct {
	number int
	sent   time.Time

	// answeredBefore is the count of answers when it was sent.
	answeredBefore int
}

// Max is the most calls that may be in flight once the ramp is over.
func (l *Limit) Max() int {
	most := math.MaxInt32
	if l.Configured > 0 {
		most = l.Configured
	}
	if l.learned > 0 {
		most = min(most, int(l.learned))
	}
	return most
}

// Calls is how many are in flight.
func (l *Limit) Calls() int { return l.calls }

// Full reports whether a call must end before another may start.
func (l *Limit) Full() bool { return l.calls >= l.Max() }

// Wait is how long the ramp makes the next call wait.
func (l *Limit) Wait(now time.Time) time.Duration { return l.ramp.wait(now) }

// Start counts a call. Growth is the time in which the ramp lets calls grow by a factor of e.
func (l *Limit) Start(growth time.Duration, now time.Time) Call {
	l.calls++
	l.sent++
	l.ramp.start(growth, now)
	return Call{number: l.sent, sent: now, answeredBefore: l.answered}
}

// End follows every Start.
func (l *Limit) End(c Call) {
	l.calls--
	if c.number > l.ramp.after {
		l.ramp.calls--
	}
}

// RestartRamp has new calls start few again, whatever is in flight.
func (l *Limit) RestartRamp() { l.ramp = ramp{after: l.sent} }

// Answered learns from a call that got its reply, and that was allowed to take
// timeout. It returns how much of the call's time was spent in the server's queue.
func (l *Limit) Answered(c Call, timeout time.Duration, now time.Time) (queued time.Duration) {
	took := now.Sub(c.sent)
	slow := timeout > 0 && took > timeout/4 && took > 2*l.quickest
	inOrder := c.number > l.newestAnswered.number
	if slow && inOrder && l.inQueue(c, now) {
		queued = l.lastAnswer.Sub(c.sent)
		l.cutToFit(c, timeout, now)
	} else if l.learned > 0 && l.calls+1 >= int(l.learned) {
		l.learned += 1.0 / 16
	}
	if l.answered == 0 || took < l.quickest {
		l.quickest = took
	}
	l.answered++
	if inOrder {
		l.newestAnswered = c
	}
	l.lastAnswer = now
	return queued
}

// TimedOut learns from a call that got no reply in its time, and reports whether it stood in the server's queue.
func (l *Limit) TimedOut(c Call, now time.Time) bool {
	if !l.inQueue(c, now) {
		return false
	}
	l.cutToFit(c, now.Sub(c.sent), now)
	return true
}

// inQueue says that the server answered a call in the second half of c's wait, but none that was sent well after c.
func (l *Limit) inQueue(c Call, now time.Time) bool {
	waited := now.Sub(c.sent)
	serving := l.lastAnswer.Sub(c.sent) >= waited/2
	overtaken := l.newestAnswered.sent.Sub(c.sent) > waited/10
	return serving && !overtaken
}

// cutToFit keeps as many calls in flight as the server answers in an eighth of the timeout.
func (l *Limit) cutToFit(c Call, timeout time.Duration, now time.Time) {
	perSecond := float64(l.answered-c.answeredBefore) / now.Sub(c.sent).Seconds()
	l.learned = max(perSecond*timeout.Seconds()/8, 1)
}

// Busy learns from a call that the server had no room for. It reports whether
// fewer calls can help, which they cannot if the call was alone.
func (l *Limit) Busy(c Call) bool {
	if c.number <= l.cutAt {
		return true // it was sent under the higher limit
	}
	if l.calls == 0 && c.number == l.sent && c.answeredBefore == l.answered {
		return false
	}
	l.learned = max(float64(l.calls+1)/2, 1)
	l.cutAt = l.sent
	return true
}

// ramp limits how fast the number of calls in flight may set new records.
type ramp struct {
	after       int // it counts the calls with a higher number
	calls, peak int
	next        time.Time
}

func (r *ramp) wait(now time.Time) time.Duration {
	if r.calls < r.peak {
		return 0
	}
	return r.next.Sub(now)
}

func (r *ramp) start(growth time.Duration, now time.Time) {
	r.calls++
	if r.calls <= r.peak {
		return
	}
	r.peak++
	// Steps are shorter than a timer's, so a late timer may make several.
	if earliest := now.Add(-growth / 8); r.next.Before(earliest) {
		r.next = earliest
	}
	r.next = r.next.Add(growth / time.Duration(r.peak))
}
