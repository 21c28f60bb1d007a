package pace

import (
	"context"
	"time"

	"github.com/emend/emend/repair"
	"github.com/emend/emend/repair/pace/internal/breaker"
)

// Four rules say whose fault a failed call is:
//
//  1. A call that met a limit slows the endpoint down. A 429 pauses it and sets
//     its rate; a server that is busy or queues calls gets fewer at a time,
//     and the calls in its queue get more time.
//  2. After any other failure a canary is sent. If that fails too, the endpoint
//     is held, and canaries probe it.
//  3. If the canary passes, the job tries a fixed number of times more, and then
//     goes to its next model or to review.
//  4. If many jobs of a task fail and none passes, the task is held whatever the
//     canary says, and jobs probe it.
//
// Rule 1 is learnLimits, which runs as the call ends. The others are blame. Two
// faults need no rule: a request that is too large is the job's, and a lack of
// capacity is the provider's. Package repair decides only what needs no endpoint:
// that a call which its caller gave up is not the job's fault, and that a job
// which has lost too many calls ends, whoever was to blame.

// manyJobs is the many of rule 4.
const manyJobs = 8

// tries is rule 3 for one kind of failure. The pause between tries doubles from first to longest.
type tries struct {
	count          int
	first, longest time.Duration
}

var triesByFault = map[repair.Fault]tries{
	repair.Down:     {count: 10, first: 100 * time.Millisecond, longest: time.Second},
	repair.Busy:     {count: 10, first: 100 * time.Millisecond, longest: time.Second},
	repair.Limited:  {count: 8, first: time.Second, longest: 30 * time.Second}, // which outlasts a minute's window
	repair.Blocked:  {count: 2, first: 2 * time.Second, longest: 2 * time.Second},
	repair.Rejected: {count: 2, first: 2 * time.Second, longest: 2 * time.Second},
	repair.Hung:     {count: 1},
	repair.Refused:  {count: 1},
}

// triesOnTimeout replaces those for a call that the model's own time limit ended, since each may be long and billed.
var triesOnTimeout = tries{count: 3, first: 100 * time.Millisecond, longest: time.Second}

// triesAsProbe replaces those while the task is held, so that even then no job is kept for ever.
var triesAsProbe = tries{count: 10, first: 200 * time.Millisecond, longest: 30 * time.Second}

// learnLimits is rule 1. It blames the provider for a failure that a limit explains.
func (p *Permit) learnLimits(failure *repair.CallError, now time.Time) {
	e := p.route.endpoint
	// Other errors are not read, since a gateway's can state limits that its replies do not.
	if failure.Fault == repair.Limited || failure.Usage.Tokens() > 0 {
		e.limiter.Answered(p.taken, failure.Usage, failure.Quota, now)
	}
	var explained bool
	switch {
	case failure.Blame != repair.BlameUnknown: // the caller has given the call up
		return
	case failure.Fault == repair.Limited:
		e.limiter.NotAccepted(p.taken)
		explained = !p.aloneLimited()
		if explained {
			p.pauseEndpoint(failure, now)
		}
	case failure.Fault == repair.Busy:
		explained = e.inFlight.Busy(p.flight)
	case failure.TimedOut || failure.Cause == repair.CauseTimeout:
		wasExcused := !p.failures().LostAt.IsZero() // a call that hangs would look queued each time
		explained = !wasExcused && e.inFlight.SentTooFreely(p.flight)
	}
	if explained {
		failure.Blame = repair.BlameProvider
	}
}

func (p *Permit) pauseEndpoint(failure *repair.CallError, now time.Time) {
	e := p.route.endpoint
	isNew := e.limiter.Record429(p.taken, failure, now)
	if isNew {
		e.paused(now)
	}
}

// aloneLimited reports whether the job keeps getting 429s while no other call
// does. Those come from no limit that a pause would help.
func (p *Permit) aloneLimited() bool {
	e, past := p.route.endpoint, p.failures()
	othersLimited := e.limiter.Pause().At.After(past.LimitedAt)
	othersPassed := e.lastReply.After(past.LimitedAt)
	often := past.Limited >= 4 || (past.Limited >= 2 && othersPassed)
	return often && !othersLimited
}

// blame is rules 2 to 4, for a failure that no limit explains.
func (p *Permit) blame(ctx context.Context, failure *repair.CallError) {
	if failure.Fault == repair.TooLarge { // which the provider has said of this very request
		failure.Blame = repair.BlameJob
		return
	}
	if failure.Fault == repair.NoCapacity {
		p.waitForCapacity(ctx, failure)
		return
	}
	p.countFailingJob()

	verdict := canaryResult{up: true} // a refusal is an answer, and needs no canary
	if failure.Fault != repair.Refused {
		verdict = p.route.checkEndpoint(ctx)
	}

	e := p.route.endpoint
	e.fleet.mu.Lock()
	defer e.fleet.mu.Unlock()
	metOutage := e.outages != p.outagesBefore
	if !verdict.up || metOutage {
		e.task(p.task).failing = 0
		failure.Blame = repair.BlameProvider
		return
	}
	allowed := triesByFault[failure.Fault]
	if failure.Fault == repair.Down && failure.Cause == repair.CauseTimeout {
		allowed = triesOnTimeout
	}
	taskIsHeld := p.holdTaskIfManyFail(failure, verdict.rejection)
	if taskIsHeld {
		allowed = triesAsProbe
	}
	allowed.apply(failure, p.failures().Own)
}

// waitForCapacity never blames the job, which asks again after a pause. Capacity comes and goes from call to call,
// so only a job that keeps being turned away is a reason to ask whether the endpoint should be held.
func (p *Permit) waitForCapacity(ctx context.Context, failure *repair.CallError) {
	failure.Blame = repair.BlameProvider
	if p.failures().TurnedAway >= 2 {
		p.route.checkEndpoint(ctx)
	}
}

// countFailingJob comes before the canary, so that jobs that fail together are all counted before any is blamed.
func (p *Permit) countFailingJob() {
	e := p.route.endpoint
	e.fleet.mu.Lock()
	defer e.fleet.mu.Unlock()
	if p.failures().Own == 0 {
		e.task(p.task).failing++
	}
}

// holdTaskIfManyFail is rule 4, and reports whether the task is held. A canary
// that is rejected as the job was stands for many jobs.
func (p *Permit) holdTaskIfManyFail(failure, canaryRejection *repair.CallError) bool {
	e := p.route.endpoint
	health := e.task(p.task)
	rejectedAlike := canaryRejection != nil && canaryRejection.Fault == failure.Fault
	opens := health.State == breaker.Closed && (health.failing >= manyJobs || rejectedAlike)
	staysOpen := health.State == breaker.HalfOpen && p.probes
	if opens || staysOpen {
		cause := *failure
		cause.Detail = withoutDocument(failure.Detail, p.req)
		if rejectedAlike {
			cause = *canaryRejection
		}
		e.trip(&health.Breaker, &cause, time.Now())
	}
	return health.State != breaker.Closed
}

// apply is rule 3, for a job that has been blamed so many times before.
func (t tries) apply(failure *repair.CallError, before int) {
	if before+1 >= t.count {
		failure.Blame = repair.BlameJob
		return
	}
	const longestAsked = time.Minute
	failure.Blame = repair.BlameJobForNow
	failure.RetryAfter = max(min(t.first<<before, t.longest), min(failure.RetryAfter, longestAsked))
}
