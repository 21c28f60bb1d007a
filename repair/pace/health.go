package pace

import (
	"time"

	"github.com/emend/emend/repair"
)

// several is how many jobs must fail, with none passing, to be an outage.
const several = 3

// health is what is known of an endpoint, or of one task on it.
type health struct {
	gate *gate
	task string

	flying    int
	sent      time.Time // the latest call
	passed    time.Time // when the latest call to pass was sent
	answered  time.Time // when a call last passed
	resumed   time.Time // when an operator or a canary vouched for it
	canary    time.Time // when a canary last ended
	revived   time.Time // when an outage of several probes ended
	recovered time.Time // when a job from that outage last passed
	failed    time.Time // when a call last failed
	peers     peerHealth

	// Recent calls that passed, and that failed for jobs which then passed.
	passes, stumbles float64

	// The run of failures since a call last passed.
	run, failing, failures int
	since                  time.Time
	firstSeq, lastSeq      int

	outage        *outage
	shown         *Hold
	parked, fresh int // jobs that wait on the outage, and those of them yet to fail
}

// peerHealth sums up the other workers' healths.
type peerHealth struct {
	flying, failing int
	passed, failed  time.Time
	waiting, ahead  int // workers with a job to probe with, and those of them that rank first
}

// allFailing is how many jobs in the fleet have failed since one passed.
func (h *health) allFailing() int {
	if h.peers.failed.After(latest(h.answered, h.resumed)) {
		return h.failing + h.peers.failing
	}
	return h.failing
}

func (h *health) firm() bool { return h.outage != nil && h.outage.Firm }

// pass records a job's call that the endpoint served.
func (h *health) pass(j *job, c *call, now time.Time) {
	h.passes, h.stumbles = 0.99*h.passes+1, 0.99*h.stumbles
	if t := j.troubles[h]; t != nil && t.err.Fault != repair.Limited {
		h.stumbles += float64(min(t.fails, several))
		if t.first.Before(h.revived) {
			h.recovered = now
		}
	}
	h.served(c, now)
}

// served records that the endpoint worked when c was sent.
func (h *health) served(c *call, now time.Time) {
	news := h.failing > 0 || h.failed.After(h.passed)
	h.passed, h.answered = latest(h.passed, c.sent), now
	if o := h.outage; o == nil {
		h.newRun()
	} else if !o.Firm || c.sent.After(o.Began) {
		h.end(now)
	}
	if news {
		h.gate.fleet.changed.fire()
	}
}

// resume clears any outage on somebody's word, and lets every job try again.
func (h *health) resume(now time.Time) {
	h.resumed = now
	h.end(now)
}

func (h *health) newRun() { h.run, h.failing, h.failures = h.run+1, 0, 0 }

// fail records a failed call, and holds the endpoint if it is not that job's alone.
func (h *health) fail(j *job, c *call, e *repair.CallError, now time.Time) {
	t := j.record(h, c, e, now)
	h.failed = now
	blocked := e.Fault == repair.Blocked
	if h.suspects(t) || c.sent.Before(h.revived) || !blocked && h.passed.After(c.sent) {
		return
	}
	if h.failures == 0 {
		h.firstSeq, h.lastSeq, h.since = c.seq, c.seq, now
	}
	h.firstSeq, h.lastSeq = min(h.firstSeq, c.seq), max(h.lastSeq, c.seq)
	h.failures++
	if t.run != h.run+1 {
		t.run = h.run + 1
		h.failing++
	}
	h.gate.fleet.share()

	// Failures come back sooner than replies, so a few among many calls in
	// flight can look like a run.
	most := e.Fault != repair.Down || 2*h.failures > h.lastSeq-h.firstSeq+1
	firm := blocked || most && h.allFailing() >= several
	if !firm && h.outage == nil && (e.Fault != repair.Down || t.fails < several) {
		return
	}
	hold := Hold{Cause: e.Cause, Cure: e.Cure, Since: h.since, Lasting: blocked || e.RetryAfter > lastingWait}
	h.hold(outage{Hold: hold, Firm: firm, Shown: hold.Lasting || e.Fault == repair.Hung}, e.RetryAfter, now)
}
