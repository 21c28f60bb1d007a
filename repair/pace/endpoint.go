package pace

import (
	"cmp"
	"time"

	"github.com/emend/emend/repair"
	"github.com/emend/emend/repair/pace/internal/breaker"
	"github.com/emend/emend/repair/pace/internal/inflight"
	"github.com/emend/emend/repair/pace/internal/limiter"
	"github.com/emend/emend/repair/pace/internal/share"
)

// longPause is where a rate limit becomes a hold.
const longPause = 5 * time.Second

// endpoint is what a worker knows of one endpoint key. The fleet's lock guards it.
type endpoint struct {
	fleet      *Fleet
	key, model string

	// configs has the limits of each model that uses the key. The lowest count.
	configs map[string]Endpoint

	limiter  *limiter.Limiter
	inFlight inflight.Limit
	line     line

	// demand is measured for the other workers, of which there are workers-1. They were last told of want.
	demand  share.Demand
	want    float64
	workers int

	// outage is open while the canary fails, and canaries probe it. It has opened outages times.
	outage  breaker.Breaker
	outages int

	// canary is the one in flight for failed jobs, or nil.
	canary *canaryCall

	tasks map[string]*taskHealth

	// worstCaseHeld says that the latest bill for a job's call was within what had been reserved.
	worstCaseHeld bool

	// lastStart is when a call last went out, and lastReply when one was last answered.
	lastStart, lastReply time.Time

	// resumed is when an operator last cleared the holds.
	resumed time.Time
}

// taskHealth is how one task's jobs fare at an endpoint.
type taskHealth struct {
	// failing counts the jobs that have failed since one passed.
	failing int

	// Breaker is open while many jobs fail though the endpoint answers, and jobs probe it.
	breaker.Breaker
}

func newEndpoint(f *Fleet, key, model string) *endpoint {
	return &endpoint{
		fleet: f, key: key, model: model, workers: 1,
		configs: map[string]Endpoint{}, limiter: limiter.New(), tasks: map[string]*taskHealth{},
	}
}

func (e *endpoint) configure(model string, config Endpoint) {
	e.configs[model] = config
	var limits limiter.Config
	e.inFlight.Configured = 0
	for _, c := range e.configs {
		limits.RPM = lower(limits.RPM, c.RPM)
		limits.TPM = lower(limits.TPM, c.TPM)
		limits.CountsCap = limits.CountsCap || c.CountsCap
		e.inFlight.Configured = lower(e.inFlight.Configured, c.Concurrency)
	}
	e.limiter.Configure(limits)
}

func (e *endpoint) task(name string) *taskHealth {
	if e.tasks[name] == nil {
		e.tasks[name] = new(taskHealth)
	}
	return e.tasks[name]
}

// held reports whether the task's calls are stopped: by a long pause, an outage or its own failures.
func (e *endpoint) held(task string, now time.Time) bool {
	return e.inLongPause(now) || e.outage.State != breaker.Closed || e.task(task).State != breaker.Closed
}

func (f *Fleet) isHeld(e *endpoint, task string) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return e.held(task, time.Now())
}

// refusingSince returns when the endpoint began to answer every call with a 429, if that has lasted long.
func (e *endpoint) refusingSince() (since time.Time, long bool) {
	p := e.limiter.Pause()
	since = cmp.Or(p.Since, p.At)
	return since, p.Until.Sub(since) >= longPause && e.lastReply.Before(p.Until)
}

func (e *endpoint) inLongPause(now time.Time) bool {
	_, long := e.refusingSince()
	return long && now.Before(e.limiter.Pause().Until)
}

// wantsProbe reports whether a held endpoint should be brought a job, so that a probe is sent.
func (e *endpoint) wantsProbe(task string, now time.Time) bool {
	if e.inLongPause(now) {
		return false
	}
	if e.outage.State != breaker.Closed {
		return e.outage.ProbeDue(now)
	}
	return e.task(task).ProbeDue(now)
}

// passed records a reply to a call of the task.
func (e *endpoint) passed(task string, now time.Time) {
	health := e.task(task)
	health.failing = 0
	if health.State != breaker.Closed {
		e.closeBreaker(&health.Breaker, now)
	}
	if len(e.fleet.announced) > 0 {
		e.fleet.holdsChanged(now)
	}
}

// trip opens one of the endpoint's breakers, and sends away the calls that it now stops.
func (e *endpoint) trip(b *breaker.Breaker, cause *repair.CallError, now time.Time) {
	b.Trip(cause, now)
	e.dismissHeld(now)
	e.fleet.holdsChanged(now)
}

// closeBreaker lets calls through again, few at first.
func (e *endpoint) closeBreaker(b *breaker.Breaker, now time.Time) {
	b.Close()
	e.inFlight.RestartRamp()
	e.fleet.holdsChanged(now)
}

// paused follows a new pause, this worker's or another's.
func (e *endpoint) paused(now time.Time) {
	if !e.limiter.HasStatedLimit() { // which would space the calls after it
		e.inFlight.RestartRamp()
	}
	e.dismissHeld(now)
	e.fleet.holdsChanged(now)
	e.fleet.reportSoon()
}

func (e *endpoint) resume(now time.Time) {
	e.resumed = now
	e.limiter.Lift(now)
	e.outage.Close()
	for _, health := range e.tasks {
		*health = taskHealth{}
	}
	e.inFlight.RestartRamp()
	e.dispatch(now)
}
