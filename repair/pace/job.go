package pace

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/emend/emend/repair"
)

// patience is how long a job waits before it is worth saving. It outlasts the
// usual one-second pause, which would otherwise cost a write for every waiter.
const patience = 1500 * time.Millisecond

// job is one run of [Model.Pace]. Only its own goroutine changes it.
type job struct {
	model *Model
	req   *repair.Request
	meter repair.Meter
	task  string
	began time.Time

	saved    bool // the meter knows of the present wait
	spare    int  // calls that it may still lose
	cut      bool // a lowered output cap has cut its reply
	troubles map[*health]*trouble
	parked   []*health // the holds that count it as waiting
	unpaid   bool      // the purse counts it as waiting
}

func (j *job) spent() bool { return j.spare <= 0 }

// Pace implements [repair.Pacer].
func (m *Model) Pace(ctx context.Context, req *repair.Request, meter repair.Meter) (repair.Reply, error) {
	j := &job{model: m, req: req, meter: meter}
	j.task, _ = ctx.Value(taskKey{}).(string)
	for {
		c, err := j.admit(ctx)
		if err != nil {
			return repair.Reply{}, err
		}
		if c.req == canary {
			j.sing(ctx, c)
			continue
		}
		reply, err := meter.Call(ctx, c.target(j), req)
		if j.settle(c, &reply, err, ctx.Err() != nil) {
			// Saving takes a round trip, so the others hear of the failure first.
			if err := meter.Waiting(ctx); err != nil {
				return repair.Reply{}, err
			}
			continue
		}
		if _, named := errors.AsType[*repair.CallError](err); named && ctx.Err() != nil {
			return repair.Reply{}, ctx.Err()
		}
		if err == nil && len(m.routes) > 1 {
			p := c.route.Model.Profile()
			reply.Model, reply.Price = cmp.Or(reply.Model, p.Name), cmp.Or(reply.Price, p.Price)
		}
		return reply, err
	}
}

// admit waits until the job may make a call, or is found to be at fault.
func (j *job) admit(ctx context.Context) (*call, error) {
	f := j.model.fleet
	j.saved, j.spare = false, j.meter.Spare()
	for err := ctx.Err(); ; {
		now := f.lock()
		j.began = cmp.Or(j.began, now)
		j.unpark()
		var c *call
		var until time.Time
		if err == nil {
			c, until, err = j.choose(now)
		}
		switch {
		case err != nil:
			j.quit(now)
			f.unlock()
			return nil, err
		case c == nil:
			f.purse.review()
			changed := f.changed.listen()
			f.unlock()
			err = j.sleep(ctx, changed, until)
			continue
		}
		t := c.route.gate.enter(c, j.task, now)
		f.unlock()
		if t == nil {
			return c, nil
		}
		if err = j.queue(ctx, c, t); err == nil && !c.sent.IsZero() {
			return c, nil
		}
	}
}

// choose picks the first endpoint that will take the job. With none it says
// when to look again; the zero time leaves that to a wake.
func (j *job) choose(now time.Time) (*call, time.Time, error) {
	var soonest time.Time
	for i := range j.model.routes {
		r := &j.model.routes[i]
		c := &call{route: r, req: j.req, healths: r.gate.healthsOf(j.task)}
		v := j.consult(c, now)
		if v.fault != nil {
			return nil, now, v.fault
		}
		if !v.wait {
			if ok, until, err := j.model.fleet.purse.reserve(j, c, now); !ok {
				return nil, until, err
			}
			j.commit(c, now)
			return c, now, nil
		}
		if soonest = earliest(soonest, v.until); !v.elsewhere {
			break
		}
	}
	return nil, soonest, nil
}

// consult asks the endpoint's health, then the task's.
func (j *job) consult(c *call, now time.Time) verdict {
	for i, h := range c.healths {
		if h == nil || h.outage == nil && j.troubles == nil {
			continue
		}
		v := h.judge(j, now)
		if v.wait && h.outage != nil {
			h.count(j, 1)
			j.parked = append(j.parked, h)
		}
		if v.wait || v.fault != nil {
			return v
		}
		if c.probes[i] = v.probe; v.canary {
			c.req = canary
			break
		}
	}
	return verdict{}
}

// commit takes the turns that consult offered.
func (j *job) commit(c *call, now time.Time) {
	j.unpark()
	for i, h := range c.healths {
		if c.probes[i] {
			h.probe(now)
		}
	}
	c.size = size{input: float64(c.req.Bound()), output: float64(c.req.MaxOutput)}
}

func (j *job) unpark() {
	for _, h := range j.parked {
		h.count(j, -1)
	}
	j.parked = j.parked[:0]
	if j.unpaid {
		j.unpaid = false
		j.model.fleet.purse.waiting--
	}
}

// quit ends the holds that rested on this job alone.
func (j *job) quit(now time.Time) {
	for h := range j.troubles {
		if h.outage != nil && !h.firm() && h.parked == 0 {
			h.end(now)
		}
	}
	j.model.fleet.purse.review()
	j.model.fleet.room.fire()
}

// queue waits for the call's turn at the rate limit. A hold that begins
// meanwhile leaves the call unsent.
func (j *job) queue(ctx context.Context, c *call, t *ticket) error {
	var err error
	for err == nil && !t.called() {
		err = j.sleep(ctx, t.ready, time.Time{})
	}
	if err == nil && !c.sent.IsZero() {
		return nil
	}
	f, g := j.model.fleet, c.route.gate
	now := f.lock()
	defer f.unlock()
	g.leave(t, now)
	f.purse.settle(c, amount{}, now)
	c.release(now)
	return err
}

// sleep waits for ready or until, and tells the meter of a long wait. It may
// return early.
func (j *job) sleep(ctx context.Context, ready <-chan struct{}, until time.Time) error {
	if limit := j.began.Add(patience); !j.saved {
		if until.After(limit) || !time.Now().Before(limit) {
			j.saved = true
			return j.meter.Waiting(ctx)
		}
		until = cmp.Or(until, limit)
	}
	var due <-chan time.Time
	if !until.IsZero() {
		timer := time.NewTimer(time.Until(until))
		defer timer.Stop()
		due = timer.C
	}
	select {
	case <-ctx.Done():
	case <-ready:
	case <-due:
	}
	return ctx.Err()
}
