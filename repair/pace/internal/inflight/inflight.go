// Package inflight decides how many calls one worker may have in flight at an endpoint.
//
// The number starts low and grows quickly, so that a dead endpoint shows before
// the whole backlog is sent. It is cut when the server says that it is busy, or
// is seen to queue calls, and then grows slowly. Calls that stand in the server's
// queue get more time, since the server may work on one that was given up.
//
// The package reads no clock and is not safe for concurrent use.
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

	// learned is what the server can take, or zero while it takes all.
	learned float64
	backlog backlog

	// queues says that the server has been seen to queue calls, and that none has been waited for in vain since.
	queues bool

	// Calls are numbered as they are sent.
	sent, answered int

	// newestAnswered is the last sent of the calls that got a reply.
	newestAnswered Call
	lastAnswer     time.Time
	quickest       time.Duration

	ramp ramp
}

// backlog is the calls that were sent too freely, as the latest cut has shown. No call
// joins them until they are few enough, so they are all answered in the end, in whatever order.
type backlog struct {
	// first and last are the numbers of its calls.
	first, last int

	// shrankAt is when the server last answered a call while it had too many.
	shrankAt time.Time
}

func (b *backlog) has(c Call) bool { return b.first <= c.number && c.number <= b.last }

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
		l.cutToFit(c, timeout, now)
	}
	if l.backlog.has(c) {
		queued = max(l.lastAnswer.Sub(c.sent), 0)
	}
	hadTooMany := l.calls >= l.Max()
	if hadTooMany {
		l.backlog.shrankAt = now
	} else if wasFull := l.calls+1 == l.Max(); wasFull && l.learned > 0 {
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

// Overdue learns from a call that has had no reply within timeout. It returns how much
// longer the call may take, which is above zero while the server's queue moves.
func (l *Limit) Overdue(c Call, timeout time.Duration, now time.Time) time.Duration {
	if !l.backlog.has(c) && (l.inQueue(c, now) || l.passedOver(c, timeout, now)) {
		l.cutToFit(c, timeout, now)
	}
	if !l.backlog.has(c) {
		return 0
	}
	more := l.backlog.shrankAt.Add(timeout).Sub(now)
	if more <= 0 {
		l.queues = false
	}
	return more
}

// SentTooFreely reports whether the limit has been cut since the call was sent.
func (l *Limit) SentTooFreely(c Call) bool { return l.backlog.has(c) }

// serving says that the server answered a call in the second half of c's wait.
func (l *Limit) serving(c Call, now time.Time) bool {
	return l.lastAnswer.Sub(c.sent) >= now.Sub(c.sent)/2
}

// inQueue says that the server works through its calls in order, and has not come to c.
func (l *Limit) inQueue(c Call, now time.Time) bool {
	overtaken := l.newestAnswered.sent.Sub(c.sent) > now.Sub(c.sent)/10
	return l.serving(c, now) && !overtaken
}

// passedOver says that the server takes its calls in no order, and has too many. It takes far more than the server
// works on at a time to show a queue. Once that is known a few are enough, as when the limit has grown again.
func (l *Limit) passedOver(c Call, timeout time.Duration, now time.Time) bool {
	atATime := l.rateSince(c, now) * l.quickest.Seconds()
	hasQueue := l.queues || float64(l.calls) > 4*atATime
	return l.serving(c, now) && hasQueue && float64(l.calls) > l.fit(c, timeout, now)
}

// rateSince is the answers a second since c was sent.
func (l *Limit) rateSince(c Call, now time.Time) float64 {
	return float64(l.answered-c.answeredBefore) / now.Sub(c.sent).Seconds()
}

// fit is as many calls as the server answers in an eighth of the timeout.
func (l *Limit) fit(c Call, timeout time.Duration, now time.Time) float64 {
	return l.rateSince(c, now) * timeout.Seconds() / 8
}

// cutToFit follows a call that has stood in the server's queue.
func (l *Limit) cutToFit(c Call, timeout time.Duration, now time.Time) {
	l.queues = true
	l.cut(c, l.fit(c, timeout, now))
}

// cut sets the limit by what c has shown. The calls in flight become the backlog, unless c was in one already.
func (l *Limit) cut(c Call, limit float64) {
	l.learned = max(limit, 1)
	if c.number > l.backlog.last {
		l.backlog = backlog{first: l.backlog.last + 1, last: l.sent, shrankAt: l.lastAnswer}
	}
}

// Busy learns from a call that the server had no room for. It reports whether
// fewer calls can help, which they cannot if the call was alone.
func (l *Limit) Busy(c Call) bool {
	if c.number <= l.backlog.last {
		return true // it was sent under a higher limit
	}
	wasAlone := l.calls == 0 && c.number == l.sent && c.answeredBefore == l.answered
	if !wasAlone {
		l.cut(c, float64(l.calls+1)/2)
	}
	return !wasAlone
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
