package pace

import (
	"math"
	"time"

	"github.com/emend/emend/repair"
)

const (
	// A job that fails while others pass gets this many tries, and more on an
	// endpoint where jobs often fail and then pass.
	fewestTries = 6
	mostTries   = 20

	// wrongBlame is the chance accepted that a healthy job fails all its tries.
	wrongBlame = 1e-6

	// rejectedWait is how long a rejected job waits to see if others are too.
	rejectedWait = 2 * time.Second

	// singledOutWait outlasts any per-minute window.
	singledOutWait = 70 * time.Second
)

// trouble is one job's failures at one health.
type trouble struct {
	err         *repair.CallError // the latest
	first, last time.Time         // when the first and latest failed calls were sent
	ended       time.Time         // when the latest failed
	fails       int
	run         int  // one more than the health's run that counts it
	excused     bool // the latest fell in an outage
	alone       bool // the latest was a 429 that no other job gets

	// witnessed counts the times that it failed, another job passed, and it
	// failed again. since counts its failures from the first such time.
	witnessed, since int
	mark             time.Time
}

// record notes a failed call. Failures of another kind start a new record.
func (j *job) record(h *health, c *call, e *repair.CallError, now time.Time) *trouble {
	t := j.troubles[h]
	if t == nil || (t.err.Fault == repair.Limited) != (e.Fault == repair.Limited) {
		t = &trouble{first: c.sent, mark: c.sent}
		if j.troubles == nil {
			j.troubles = map[*health]*trouble{}
		}
		j.troubles[h] = t
	}
	t.err, t.last, t.ended, t.excused = e, c.sent, now, false
	if t.fails++; t.fails > 1 && h.witness(t).After(t.mark) {
		t.witnessed, t.mark = t.witnessed+1, c.sent
	}
	if t.witnessed > 0 {
		t.since++
	}
	return t
}

// witness is when the latest call was sent whose passing counts against t. A
// worker with a wrong key or a broken network fails while the others pass, so
// their calls count only when this one's troubles are few.
func (h *health) witness(t *trouble) time.Time {
	if t.err.Fault == repair.Blocked || h.failing >= several || h.firm() {
		return h.passed
	}
	return latest(h.passed, h.peers.passed)
}

// suspects says whether a job's failures look like its own. Being passed by
// others proves less when jobs like it came through an outage meanwhile.
func (h *health) suspects(t *trouble) bool {
	unsent := t.err.Fault == repair.Down && t.err.Status == 0 && !t.err.Unconfirmed
	return !unsent && (t.witnessed >= several || t.witnessed > 0 && h.recovered.Before(t.first))
}

// blame returns a fault when the failure is the job's own, and a wait while
// calls in flight will tell.
func (h *health) blame(j *job, t *trouble, now time.Time) verdict {
	var own bool
	switch t.err.Fault {
	case repair.Hung, repair.Rejected:
		return h.blameOnce(t, now)
	case repair.Limited:
		own = t.alone && t.since >= 2*fewestTries && t.last.Sub(latest(t.first, h.gate.throttle.pause.At)) > singledOutWait
	default:
		own = h.keepsFailing(j, t, now)
	}
	if !own {
		return verdict{}
	}
	e := *t.err
	if e.Fault != repair.Down {
		e.Fault = repair.Rejected
	}
	return verdict{fault: &e}
}

func (h *health) othersFailing(t *trouble) int {
	if t.run == h.run+1 {
		return h.allFailing() - 1
	}
	return h.allFailing()
}

// keepsFailing says whether a 5xx or a cut call is the job's own.
func (h *health) keepsFailing(j *job, t *trouble, now time.Time) bool {
	tries := min(max(int(math.Log(wrongBlame)/math.Log(h.stumbles/(h.stumbles+h.passes+1))), fewestTries), mostTries)
	if h.suspects(t) && t.witnessed >= tries {
		return true
	}
	if !h.suspects(t) || h.firm() || h.othersFailing(t) > 0 {
		return false
	}
	return h.stranded(j, t) && !now.Before(t.retry()) || t.fails >= tries && t.since >= several
}

// blameOnce judges a hang or a rejection, which is not worth a second try
// unless it turns out to be everybody's.
func (h *health) blameOnce(t *trouble, now time.Time) verdict {
	own := verdict{fault: t.err}
	switch {
	case h.firm() && !h.suspects(t):
		t.excused = true
		return verdict{}
	case h.suspects(t):
		return own
	case t.excused || t.last.Before(h.revived):
		return verdict{}
	}
	flying := h.flying + h.peers.flying
	if t.err.Fault == repair.Hung {
		// Calls that passed before the hang began to bite prove nothing.
		unanswered := flying > 0 && (h.flying == 0 || h.sent.After(h.passed))
		if h.vouched(t) && (!unanswered || latest(h.answered, h.peers.passed).After(t.ended)) || flying == 0 || flying+h.othersFailing(t)+1 < several {
			return own
		}
		return verdict{wait: true}
	}
	if until := t.ended.Add(rejectedWait); !h.vouched(t) && now.Before(until) {
		return verdict{wait: true, until: until}
	}
	if !h.vouched(t) && flying > 0 {
		return verdict{wait: true}
	}
	return own
}

// singleOut records a 429, and says whether it is this job's alone: the job
// was refused before, and since then others have passed and none been refused.
func (h *health) singleOut(j *job, c *call, e *repair.CallError, now time.Time) bool {
	before := j.troubles[h]
	quiet := before != nil && !h.gate.throttle.pause.At.After(before.ended)
	t := j.record(h, c, e, now)
	t.alone = !h.firm() && (quiet && t.witnessed > 0 || t.witnessed >= fewestTries)
	return t.alone
}
