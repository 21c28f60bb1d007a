package pace

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/emend/emend/budget"
	"github.com/emend/emend/repair"
	"github.com/emend/emend/repair/pace/internal/breaker"
	"github.com/emend/emend/repair/pace/internal/inflight"
	"github.com/emend/emend/repair/pace/internal/limiter"
)

// Permit is one call's turn at an endpoint. Use it once, by [Permit.Call] or [Permit.Release].
type Permit struct {
	route route
	task  string
	req   *repair.Request

	// impatient says that the caller would rather be sent away than wait long.
	impatient bool

	// probes says that the call is the one that its task's breaker lets through.
	probes bool

	// reserved is set aside under the spend caps. Its output cap may be below the request's.
	reserved budget.Call

	// capped says that there is a spend cap, of which the rest has covered so many such calls.
	capped  bool
	covered int64

	// size is what the rate limit counts. leftLine is closed when the call has been started, or dismissed.
	size     limiter.Size
	leftLine chan struct{}

	// These are set when the call is started.
	started       time.Time
	outagesBefore int
	taken         limiter.Call
	flight        inflight.Call
}

func (p *Permit) failures() repair.Failures {
	if p.req.Failures == nil {
		return repair.Failures{}
	}
	return *p.req.Failures
}

// admit takes a job's call past the breakers and to its turn. It may send a canary first.
func (p *Permit) admit(ctx context.Context) error {
	p.route.probeOutageIfDue(ctx)
	if p.lostCallSinceLastReply() {
		p.route.checkEndpoint(ctx)
	}
	if err := p.passBreakers(); err != nil {
		return err
	}
	return p.start(ctx)
}

// lostCallSinceLastReply reports whether the job has lost a call, perhaps in another worker, since this
// one last saw the endpoint work. A canary then goes first, so that an outage does not cost the job a call in every worker.
func (p *Permit) lostCallSinceLastReply() bool {
	lostAt := p.failures().LostAt
	if lostAt.IsZero() {
		return false
	}
	e := p.route.endpoint
	e.fleet.mu.Lock()
	defer e.fleet.mu.Unlock()
	return lostAt.After(e.lastReply)
}

// failedJobsWait is how long a probe that is due is kept for a job that has not
// failed yet, since one that has proves little by failing again.
const failedJobsWait = 500 * time.Millisecond

func (p *Permit) passBreakers() error {
	e := p.route.endpoint
	e.fleet.mu.Lock()
	defer e.fleet.mu.Unlock()
	now := time.Now()
	health := e.task(p.task)
	switch {
	case e.inLongPause(now):
		return &WaitError{Until: e.limiter.Pause().Until, Held: true}
	case e.outage.State != breaker.Closed:
		return waitForProbe(e.outage.NextProbe, now)
	case health.State == breaker.Closed:
		return nil
	}
	due := health.NextProbe
	if p.failures().Own > 0 {
		due = due.Add(failedJobsWait)
	}
	if health.State == breaker.HalfOpen || now.Before(due) {
		return waitForProbe(due, now)
	}
	health.Probe()
	p.probes = true
	return nil
}

// waitForProbe has a job come back when a probe is due. The longer one has been in flight, the later that is.
func waitForProbe(due, now time.Time) error {
	if inFlightFor := now.Sub(due); inFlightFor >= 0 {
		due = now.Add(max(inFlightFor/2, 100*time.Millisecond))
	}
	return &WaitError{Until: due, Held: true}
}

// isHeld reports whether a hold has begun since the call passed the breakers.
func (p *Permit) isHeld(now time.Time) bool {
	e := p.route.endpoint
	switch {
	case p.req == canary:
		return e.inLongPause(now)
	case p.probes:
		return e.inLongPause(now) || e.outage.State != breaker.Closed
	}
	return e.held(p.task, now)
}

// start takes the call past the spend caps and through the line.
func (p *Permit) start(ctx context.Context) error {
	err := p.reserve(ctx)
	if err == nil {
		err = p.awaitTurn(ctx)
	}
	if err != nil {
		p.Release()
	}
	return err
}

// Release gives back a permit whose call is not made.
func (p *Permit) Release() {
	p.endTaskProbe()
	e := p.route.endpoint
	e.fleet.spend.Settle(p.reserved, budget.Amount{})
	e.fleet.mu.Lock()
	defer e.fleet.mu.Unlock()
	if !p.started.IsZero() {
		e.limiter.NotAccepted(p.taken)
		e.inFlight.End(p.flight)
	}
	e.dispatch(time.Now())
	*p = Permit{route: p.route, task: p.task, req: p.req, impatient: p.impatient}
}

// endTaskProbe lets another job probe, unless this one's end has moved the breaker on.
func (p *Permit) endTaskProbe() {
	if !p.probes {
		return
	}
	e := p.route.endpoint
	e.fleet.mu.Lock()
	defer e.fleet.mu.Unlock()
	e.task(p.task).CancelProbe()
}

// Call makes the call. A [*repair.CallError] from it has its Blame set, which
// can take a canary call. If the permit no longer stands, as when a pause or a
// hold has begun since it was given, nothing is sent and the error is a [*WaitError].
func (p *Permit) Call(ctx context.Context) (repair.Reply, error) {
	if p.isRevoked() || p.reservationIsStale() {
		p.Release()
		return repair.Reply{}, &WaitError{Until: time.Now(), Held: true}
	}
	defer p.endTaskProbe()
	reply, err := p.send(ctx)
	if failure, ok := errors.AsType[*repair.CallError](err); ok && failure.Blame == repair.BlameUnknown {
		p.blame(ctx, failure)
	}
	return reply, err
}

// isRevoked reports whether a hold or a pause has begun since the permit was given.
func (p *Permit) isRevoked() bool {
	e := p.route.endpoint
	e.fleet.mu.Lock()
	defer e.fleet.mu.Unlock()
	now := time.Now()
	return p.isHeld(now) || now.Before(e.limiter.Pause().Until)
}

// send calls the endpoint, and tells the caps and the limits how that went.
func (p *Permit) send(ctx context.Context) (repair.Reply, error) {
	reply, err := p.callModel(ctx)
	if err != nil {
		failure, _ := errors.AsType[*repair.CallError](err)
		p.endInFailure(failure)
		return reply, err
	}
	if err := p.bookReply(&reply); err != nil {
		return repair.Reply{}, err
	}
	return reply, nil
}

// bookReply fails for a reply that a spend cap has cut short.
func (p *Permit) bookReply(reply *repair.Reply) error {
	tracker := p.route.endpoint.fleet.spend
	reply.Model = cmp.Or(reply.Model, p.route.model.Profile().Name)
	reply.Price = cmp.Or(reply.Price, p.reserved.Price)
	cutByCap := reply.Cut && p.reserved.Output < p.req.MaxOutput
	if cutByCap {
		tracker.SawReply(p.reserved.Output, true)
	} else if p.req != canary {
		tracker.SawReply(reply.Usage.OutputTokens, false)
	}
	p.endInReply(reply)
	if cutByCap {
		return cutBySpendCap(*reply)
	}
	return nil
}

// callModel makes the call under the reserved cap. A model that panics keeps nothing that the permit has taken.
func (p *Permit) callModel(ctx context.Context) (repair.Reply, error) {
	returned := false
	defer func() {
		if !returned {
			p.endInFailure(nil)
		}
	}()
	req := *p.req
	req.MaxOutput = p.reserved.Output
	req.MoreTime = p.moreTime
	reply, err := repair.Send(ctx, p.route.model, &req)
	returned = true
	return reply, err
}

// moreTime is [repair.Request.MoreTime].
func (p *Permit) moreTime(limit time.Duration) time.Duration {
	e := p.route.endpoint
	e.fleet.mu.Lock()
	defer e.fleet.mu.Unlock()
	return e.inFlight.Overdue(p.flight, limit, time.Now())
}

func (p *Permit) endInReply(reply *repair.Reply) {
	e := p.route.endpoint
	cost := p.cost(reply.Usage, reply.Price)
	e.fleet.spend.Settle(p.reserved, cost)
	e.fleet.mu.Lock()
	defer e.fleet.mu.Unlock()
	now := time.Now()
	e.inFlight.End(p.flight)
	e.limiter.Answered(p.taken, reply.Usage, reply.Quota, now)
	e.lastReply = now
	if p.req != canary {
		if !p.route.model.Profile().Deferred { // whose time says nothing of how many calls the server can take
			reply.Took -= e.inFlight.Answered(p.flight, p.req.Timeout, now)
		}
		e.worstCaseHeld = !cost.Exceeds(p.reserved.Worst())
		e.fleet.capHold = capHold{}
		e.passed(p.task, now)
	}
	e.dispatch(now)
}

func (p *Permit) endInFailure(failure *repair.CallError) {
	e := p.route.endpoint
	e.fleet.spend.Settle(p.reserved, p.costOfFailure(failure))
	e.fleet.mu.Lock()
	defer e.fleet.mu.Unlock()
	now := time.Now()
	e.inFlight.End(p.flight)
	if failure != nil {
		p.learnLimits(failure, now)
	}
	e.dispatch(now)
}
