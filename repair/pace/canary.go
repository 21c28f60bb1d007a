package pace

import (
	"context"
	"errors"
	"time"

	"github.com/emend/emend/repair"
	"github.com/emend/emend/repair/pace/internal/breaker"
)

// canary asks whether an endpoint works. It has no document, and is in no job's account.
var canary = &repair.Request{
	Messages: []repair.Message{
		{Role: repair.System, Text: "This is a health check."},
		{Role: repair.User, Text: "Reply with OK."},
	},
	MaxOutput: 16,
	Timeout:   30 * time.Second,
}

// canaryTask gives canaries a turn of their own in the line. No task has this name.
const canaryTask = " canary"

// canaryCall is a canary in flight. All jobs that fail meanwhile wait for its result.
type canaryCall struct {
	done   chan struct{}
	result canaryResult
}

// canaryResult is what a canary showed. With neither up nor down it showed nothing, as when it met a 429.
type canaryResult struct {
	up   bool
	down *repair.CallError

	// rejection is set, with up, when the endpoint answered that it will not serve the canary.
	rejection *repair.CallError
}

// checkEndpoint finds out whether the endpoint works, after a job's call has
// failed. If it does not, the endpoint is held.
func (r route) checkEndpoint(ctx context.Context) canaryResult {
	e := r.endpoint
	e.fleet.mu.Lock()
	if e.outage.State != breaker.Closed {
		defer e.fleet.mu.Unlock()
		return canaryResult{down: e.outage.Cause}
	}
	c := e.canary
	if c == nil {
		c = &canaryCall{done: make(chan struct{})}
		e.canary = c
		e.fleet.mu.Unlock()
		defer e.endCanary(c)
		c.result = r.sendCanary(ctx)
		return c.result
	}
	e.fleet.mu.Unlock()

	select {
	case <-c.done:
		return c.result
	case <-ctx.Done():
		return canaryResult{}
	}
}

func (e *endpoint) endCanary(c *canaryCall) {
	e.fleet.mu.Lock()
	defer e.fleet.mu.Unlock()
	e.canary = nil
	if c.result.down != nil {
		e.outages++
		e.trip(&e.outage, c.result.down, time.Now())
	}
	close(c.done)
}

// probeOutageIfDue sends the canary to a held endpoint when that is due, and ends the hold if it passes.
func (r route) probeOutageIfDue(ctx context.Context) {
	e := r.endpoint
	e.fleet.mu.Lock()
	due := e.outage.ProbeDue(time.Now())
	if due {
		e.outage.Probe()
	}
	e.fleet.mu.Unlock()
	if !due {
		return
	}

	var result canaryResult
	defer func() { e.endOutageProbe(result) }() // even if the model panics
	result = r.sendCanary(ctx)
}

func (e *endpoint) endOutageProbe(result canaryResult) {
	e.fleet.mu.Lock()
	defer e.fleet.mu.Unlock()
	switch {
	case e.outage.State != breaker.HalfOpen: // an operator has cleared it
	case result.up:
		e.closeBreaker(&e.outage, time.Now())
	case result.down != nil:
		e.trip(&e.outage, result.down, time.Now())
	default:
		e.outage.CancelProbe()
	}
}

func (r route) sendCanary(ctx context.Context) canaryResult {
	p := &Permit{route: r, task: canaryTask, req: canary}
	if err := p.start(ctx); err != nil {
		return canaryResult{}
	}
	_, err := p.send(ctx)
	failure, failed := errors.AsType[*repair.CallError](err)
	switch {
	case err == nil:
		return canaryResult{up: true}
	case !failed || failure.Blame == repair.BlameProvider:
		return canaryResult{}
	case failure.Fault == repair.Rejected || failure.Fault == repair.Refused || failure.Fault == repair.TooLarge:
		return canaryResult{up: true, rejection: failure}
	}
	return canaryResult{down: failure}
}
