package pace

import (
	"context"
	"errors"
	"time"

	"github.com/emend/emend/repair"
)

// call is one try.
type call struct {
	route   *route
	req     *repair.Request // the job's, or the canary
	healths [2]*health      // the endpoint's, and the task's if there is one
	probes  [2]bool
	charge  charge
	size    size

	sent time.Time
	seq  int // its place among the gate's calls
	era  int // the ramp that counts it
	draw draw
}

// errStale takes back a call that was let through before a pause or a hold began.
var errStale = errors.New("pace: the call's turn has passed")

// target is the model that the meter should call.
func (c *call) target(j *job) repair.Model {
	m := c.charge.fit(c.route.Model)
	if j.saved || j.troubles != nil {
		return rechecked{m, c}
	}
	return m
}

// rechecked looks again just before it sends, since a job that has lent out its
// slot may wait long in the meter to get one back.
type rechecked struct {
	repair.Model
	call *call
}

func (r rechecked) Complete(ctx context.Context, req *repair.Request) (repair.Reply, error) {
	c, g := r.call, r.call.route.gate
	now := g.fleet.lock()
	stale := now.Before(g.throttle.pause.Until)
	for i, h := range c.healths {
		stale = stale || h != nil && h.firm() && !c.probes[i]
	}
	g.fleet.unlock()
	if stale {
		return repair.Reply{}, errStale
	}
	return r.Model.Complete(ctx, req)
}

// settle records how a call ended, and says whether the job goes on.
func (j *job) settle(c *call, reply *repair.Reply, err error, abandoned bool) (again bool) {
	f, g := j.model.fleet, c.route.gate
	failure, _ := errors.AsType[*repair.CallError](err)
	cost := c.charge.actual(reply, err, failure)
	now := f.lock()
	defer f.unlock()
	defer g.dispatch(now)
	g.land(c)
	f.purse.settle(c, cost, now)
	switch {
	case err == nil:
		f.purse.saw(reply.Usage)
		g.throttle.hear(c, reply.Usage, reply.Quota, now)
		c.pass(j, now)
	case errors.Is(err, errStale):
		g.throttle.refund(c)
		again = true
	case failure == nil || abandoned:
	case failure.Cause == causeSpend:
		j.cut, again = true, true
	default:
		again = j.fail(c, failure, now)
	}
	c.release(now)
	return again
}

// fail sends a failure to whatever learns from it.
func (j *job) fail(c *call, e *repair.CallError, now time.Time) (again bool) {
	endpoint, task := c.healths[0], c.healths[1]
	if e.Fault == repair.Limited || e.Usage.Tokens() > 0 { // a gateway's errors can state limits that its replies do not
		c.route.gate.throttle.hear(c, e.Usage, e.Quota, now)
	}
	switch e.Fault {
	case repair.Limited:
		c.route.gate.refused(j, c, e, now)
	case repair.Down, repair.Hung, repair.Blocked:
		endpoint.fail(j, c, e, now)
	case repair.Rejected:
		if task == nil {
			return false
		}
		task.fail(j, c, e, now)
	case repair.Refused:
		c.pass(j, now)
		return false
	default:
		return false
	}
	return true
}

func (c *call) pass(j *job, now time.Time) {
	for _, h := range c.healths {
		if h != nil {
			h.pass(j, c, now)
		}
	}
}

// release gives up the call's turn as a probe, and wakes jobs that wait to hear of it.
func (c *call) release(now time.Time) {
	for i, h := range c.healths {
		if c.probes[i] {
			h.probed(now)
		}
		if h != nil && h.failing > 0 {
			h.gate.fleet.changed.fire()
		}
	}
}
