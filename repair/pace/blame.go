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

	// lastJobWait is how long the last job of a batch must keep failing when no
	// call sent after it has passed.
	lastJobWait = 6 * time.Second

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

// verdict is what a health says to a job. The zero value lets it call.
type verdict struct {
	fault     error     // the job's own
	wait      bool      // not now
	until     time.Time // when to ask again, if known
	elsewhere bool      // a failover endpoint may take it meanwhile
	probe     bool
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

// judge says what a job that has failed, or that meets an outage, should do.
func (h *health) judge(j *job, now time.Time) verdict {
	t := j.troubles[h]
	if t != nil {
		if v := h.blame(j, t, now); v.wait || v.fault != nil {
			return v
		}
		if j.spent() && t.err.Unconfirmed && !h.vouched(t) {
			return verdict{wait: true, elsewhere: true, until: h.reconsider(t, now)}
		}
	}
	o := h.outage
	if o == nil || !o.Firm && (t == nil || h.vouched(t) || h.suspects(t)) {
		if t != nil && now.Before(t.retry()) {
			return verdict{wait: true, until: t.retry()}
		}
		return verdict{}
	}
	if j.spent() && h.fresh > 0 {
		return verdict{wait: true, elsewhere: true}
	}
	if due := h.turn(j, t); now.Before(due) {
		if t != nil {
			due = earliest(due, h.reconsider(t, now))
		}
		return verdict{wait: true, elsewhere: true, until: due}
	}
	return verdict{probe: true}
}

// vouched says whether the endpoint has been seen to work since t's last failure.
func (h *health) vouched(t *trouble) bool {
	return h.witness(t).After(t.last) || h.resumed.After(t.last)
}

// reconsider is when time alone may next change the verdict on t.
func (h *health) reconsider(t *trouble, now time.Time) time.Time {
	for _, at := range []time.Time{t.retry(), latest(t.first, h.answered).Add(lastJobWait)} {
		if at.After(now) {
			return at
		}
	}
	return time.Time{}
}

// turn is when the job may probe. Workers take turns; within one, the job that
// has failed least goes first, and of those the newest, since bad jobs come in runs.
func (h *health) turn(j *job, t *trouble) time.Time {
	const step = 10 * time.Millisecond
	o := h.outage
	age := max(o.Next.Sub(j.began), 0).Seconds()
	delay := seconds(step.Seconds() * age / (age + 1))
	if t != nil {
		delay += step * time.Duration(min(t.fails, 5))
		if !t.ended.Before(o.Changed) {
			delay += step
		}
	}
	if o.Firm && !o.local {
		delay += turn * time.Duration(min((h.peers.ahead+o.Failed)%(h.peers.waiting+1), 10))
	}
	if t != nil && t.err.Unconfirmed && j.spare <= several {
		// Its last spare calls must outlast as much of the outage as they can.
		return latest(o.Next, t.last.Add(longestGap>>max(2*j.spare-2, 0))).Add(delay)
	}
	return o.Next.Add(delay)
}

// retry is when a job may try again outside an outage.
func (t *trouble) retry() time.Time {
	wait := min(50*time.Millisecond<<min(t.fails, 5), time.Second)
	switch t.err.Fault {
	case repair.Limited:
		if !t.alone {
			return t.ended // the fleet's pause is its wait
		}
		wait = min(max(t.ended.Sub(t.first)/3, shortestGap), longestGap)
	case repair.Hung, repair.Rejected:
		return t.ended
	}
	return t.ended.Add(max(wait, min(t.err.RetryAfter, longestWait)))
}

// blame returns a fault when the failure is the job's own, and a wait while
// calls in flight will tell.
func (h *health) blame(j *job, t *trouble, now time.Time) verdict {
	own := false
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
	tries := min(max(int(math.Log(wrongBlame)/math.Log(h.flaky)), fewestTries), mostTries)
	if h.suspects(t) && t.witnessed >= tries {
		return true
	}
	if h.firm() || h.othersFailing(t) > 0 {
		return false
	}
	stuck := j.spent() && t.err.Unconfirmed && !h.vouched(t) && !now.Before(t.retry())
	if h.suspects(t) {
		return stuck || t.fails >= tries && t.since >= several
	}
	// The last job of a batch has no later call to witness it. Calls that passed
	// beside it must do, unless the provider says that the trouble is its own.
	beside := h.answered.After(j.began) && h.answered.After(t.first.Add(-time.Second))
	admitted := t.err.Status == 502 || t.err.Status == 503 || t.err.Status == 529 || t.err.RetryAfter > 0
	sent := t.err.Status != 0 || t.err.Unconfirmed
	return beside && sent && !admitted && h.flying == 0 && !h.vouched(t) && h.recovered.Before(t.first) &&
		(t.fails >= tries || t.err.Unconfirmed && t.fails > several) && !now.Before(latest(t.first, h.answered).Add(lastJobWait))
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
