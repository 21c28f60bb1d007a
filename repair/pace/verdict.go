package pace

import (
	"time"

	"github.com/emend/emend/repair"
)

// verdict is what a health says to a job. The zero value lets it call.
type verdict struct {
	fault     error     // the job's own
	wait      bool      // not now
	until     time.Time // when to ask again, if known
	elsewhere bool      // a failover endpoint may take it meanwhile
	probe     bool
	canary    bool // the probe is not the job's own call
}

// judge says what a job that has failed, or that meets an outage, should do.
func (h *health) judge(j *job, now time.Time) verdict {
	t := j.troubles[h]
	if t != nil {
		if v := h.blame(j, t, now); v.wait || v.fault != nil {
			return v
		}
	}
	stranded := h.stranded(j, t)
	if stranded && h.outage == nil {
		h.hold(outage{Hold: Hold{Cause: t.err.Cause, Cure: t.err.Cure, Since: t.ended}}, 0, now)
	}
	o := h.outage
	if o == nil || !o.Firm && !stranded && (t == nil || h.vouched(t) || h.suspects(t)) {
		if t != nil && now.Before(t.retry()) {
			return verdict{wait: true, until: t.retry()}
		}
		return verdict{}
	}
	if j.spent() && h.fresh > 0 {
		return verdict{wait: true, elsewhere: true}
	}
	due, canaryDue := h.turn(j, t), h.canaryDue(t)
	if !canaryDue.IsZero() {
		due = earliest(due, latest(canaryDue, o.Next))
	}
	if now.Before(due) {
		if t != nil && now.Before(t.retry()) {
			due = earliest(due, t.retry()) // time alone may then change the blame
		}
		return verdict{wait: true, elsewhere: true, until: due}
	}
	return verdict{probe: true, canary: stranded || !canaryDue.IsZero() && !now.Before(canaryDue)}
}

// vouched says whether the endpoint has been seen to work since t's last failure.
func (h *health) vouched(t *trouble) bool {
	return h.witness(t).After(t.last) || h.resumed.After(t.last)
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
