package pace

import (
	"context"
	"errors"
	"time"

	"github.com/emend/emend/repair"
)

// canary asks whether an endpoint works when no job can: the jobs in hand are
// the last, and all fail or may lose no more calls. It belongs to no job's account.
var canary = &repair.Request{MaxOutput: 16, Messages: []repair.Message{
	{Role: repair.System, Text: "This is a health check."}, {Role: repair.User, Text: "Reply with OK."},
}}

const (
	// lastJobsWait is how long the last jobs of a batch fail before the canary goes.
	lastJobsWait = 3 * time.Second

	// fewJobs is the most that a canary may testify against. More are an
	// outage, even if it is one that spares a small request.
	fewJobs = 8
)

// stranded says whether the job may not be sent until the endpoint is seen to work.
func (h *health) stranded(j *job, t *trouble) bool {
	return t != nil && j.spent() && t.err.Unconfirmed && !h.vouched(t)
}

// canaryDue is when a canary should stand in for the later job that would show
// t to be the job's own. It is zero unless calls passed beside the job, and
// the provider has not said that the trouble is its own.
func (h *health) canaryDue(t *trouble) time.Time {
	if t == nil || h.task != "" || h.fresh > 0 || h.allFailing() > fewJobs {
		return time.Time{}
	}
	e, answered := t.err, latest(h.answered, h.peers.passed)
	sent := e.Fault == repair.Down && e.Status != 0 || e.Unconfirmed
	admitted := e.Status == 502 || e.Status == 503 || e.Status == 529 || e.RetryAfter > 0
	due := latest(t.first, answered).Add(lastJobsWait)
	if !sent || admitted || !answered.After(t.first.Add(-time.Second)) || h.canary.After(due) {
		return time.Time{}
	}
	return due
}

// sing sends the canary in the job's place. A slow endpoint gets longer each time.
func (j *job) sing(ctx context.Context, c *call) {
	f, g, h := j.model.fleet, c.route.gate, c.healths[0]
	t := j.troubles[h]
	timed, cancel := context.WithTimeout(ctx, min(max(c.sent.Sub(t.first), lastJobsWait), longestGap))
	defer cancel()
	reply, err := c.route.Model.Complete(timed, canary)
	failure, _ := errors.AsType[*repair.CallError](err)

	now := f.lock()
	defer f.unlock()
	defer g.dispatch(now)
	g.land(c)
	f.purse.settle(c, c.charge.actual(&reply, err, failure), now)

	// A server that dislikes the canary is up, but that is weak evidence against a job.
	disliked := failure != nil && (failure.Fault == repair.Rejected || failure.Fault == repair.Refused)
	alone := h.othersFailing(t) == 0 && h.answered.After(j.began)
	switch {
	case !h.canaryDue(t).IsZero() && (err == nil || disliked && alone):
		h.served(c, now)
	case h.stranded(j, t) && (err == nil || disliked):
		h.resume(now)
	}
	h.canary = now
	c.release(now)
}
