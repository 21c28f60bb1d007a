package repair

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/emend/emend/budget"
)

// usefulCap is the lowest that a cap is brought down to on a guess.
const usefulCap = 512

// ask makes the job's next call. Without an error, either a reply has been
// added to the history, or the next call will differ from the one that failed.
func (r *run) ask(ctx context.Context) error {
	c, err := r.plan()
	if err != nil {
		return err
	}
	step := r.steps[c.step]
	if err := c.delay(ctx, step.Delay); err != nil {
		return err
	}
	var reply Reply
	if p, ok := step.Model.(Pacer); ok {
		reply, err = p.Pace(ctx, c.request, c)
	} else {
		reply, err = c.Call(ctx, step.Model, c.request)
	}
	if err != nil {
		return c.failed(ctx, err)
	}

	r.Spent.Worked += c.took
	r.History = append(r.History, Attempt{
		Model: cmp.Or(reply.Model, c.profile.Name), Reply: strings.ToValidUTF8(reply.Text, "\uFFFD"),
		Patch: c.patch, Cut: reply.Cut, Millis: time.Duration(c.took).Milliseconds(),
		Usage: c.settle(c.usage(reply), reply.Price),
	})
	if reply.Cut && !r.Shrunk {
		r.Cap = max(r.Cap, 2*c.request.MaxOutput, 2*r.task.MaxOutput)
	}
	return nil
}

func (c *call) delay(ctx context.Context, d time.Duration) error {
	if d <= 0 {
		return nil
	}
	if err := c.Waiting(ctx); err != nil {
		return err
	}
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// usage is what a reply reports, with high estimates for what it does not.
func (c *call) usage(reply Reply) budget.Usage {
	u := reply.Usage
	if u.OutputTokens <= 0 && (reply.Text != "" || u.InputTokens <= 0) {
		u.OutputTokens, u.Estimated = c.reserved.Output, true
		if !reply.Cut {
			u.OutputTokens = min(likelyCount(reply.Text), c.reserved.Output)
		}
	}
	if u.InputTokens <= 0 {
		u.InputTokens, u.Estimated = min(c.input(likelyCount), c.reserved.Input), true
	}
	return u
}

func (c *call) settle(u budget.Usage, price *budget.Price) budget.Usage {
	ledger := c.run.ledger()
	u = ledger.Settle(u, cmp.Or(price, c.profile.Price))
	c.run.Spent = ledger.Spent
	return u
}

// failed decides what follows a call that gave no reply.
func (c *call) failed(ctx context.Context, err error) error {
	r := c.run
	e, named := errors.AsType[*CallError](err)
	if !named || ctx.Err() != nil {
		return err
	}
	_, paced := r.steps[c.step].Model.(Pacer)
	reason := ReasonProvider
	switch {
	case c.timedOut:
		r.Spent.Worked += c.took
		return &ending{ReasonTimeout, fmt.Sprintf("the call was cancelled when the working time of %v was used up", r.limits.Timeout)}
	case e.Fault == Refused:
		reason = ReasonRefused
	case e.Fault == TooLarge:
		if reason = ReasonTooLarge; c.shrink(e.FitOutput) {
			return nil
		}
	case e.Fault.mayPass() && !paced:
		return cmp.Or(c.Waiting(ctx), err) // only a pacer can tell this job's failure from an outage
	}
	r.Spent.Worked += c.took
	for next := c.step + 1; next < len(r.steps); next++ {
		if r.steps[next].Model.Profile().Name != c.profile.Name {
			r.Floor, r.Cap, r.Shrunk = next, 0, false
			return nil
		}
	}
	return &ending{reason, strings.TrimSuffix(e.Error()+": "+e.Detail, ": ")}
}

// shrink lowers the output cap for a request that was too large, if that can help.
func (c *call) shrink(fit int64) bool {
	sent := c.request.MaxOutput
	if fit == 0 {
		fit = max(sent/4, usefulCap)
	}
	if fit < budget.MinOutput || fit >= sent || c.run.Shrunk && fit > sent/2 && fit != usefulCap {
		return false
	}
	c.run.Cap, c.run.Shrunk = fit, true
	return true
}

// Call implements [Meter].
func (c *call) Call(ctx context.Context, m Model, req *Request) (Reply, error) {
	r := c.run
	if c.Spare() < 0 {
		return Reply{}, &ending{ReasonProvider, fmt.Sprintf("%d calls were sent and never answered", r.Lost)}
	}
	c.waiting, r.InFlight = false, c.reserved.Tokens()
	defer func() { r.InFlight = 0 }()
	if err := r.save(ctx); err != nil {
		return Reply{}, err
	}
	if err := ctx.Err(); err != nil {
		return Reply{}, err
	}

	timed, cancel := context.WithTimeout(ctx, c.reserved.Timeout)
	defer cancel()
	began := time.Now()
	reply, err := m.Complete(timed, req)
	c.took = budget.Duration(time.Since(began))
	c.timedOut = err != nil && timed.Err() != nil && ctx.Err() == nil
	if err == nil {
		return reply, nil
	}
	e, named := errors.AsType[*CallError](err)
	if !named {
		if timed.Err() == nil {
			return Reply{}, err
		}
		e = &CallError{Fault: Hung, Cause: "hung", Unconfirmed: true}
	}
	if err := c.account(e); err != nil {
		return Reply{}, err
	}
	if ctx.Err() != nil {
		return Reply{}, ctx.Err()
	}
	return Reply{}, e
}

// account books a failed try. A try that was billed leaves less for the next,
// which a pacer may make with the same request.
func (c *call) account(e *CallError) error {
	if e.Fault == Limited {
		c.run.RateLimited++
	}
	if e.Usage.Tokens() == 0 {
		if e.Unconfirmed {
			c.run.lose(c.reserved.Tokens())
		}
		return nil
	}
	c.settle(e.Usage, nil)
	if !e.Fault.mayPass() {
		return nil
	}
	err := c.reserve(c.reserved.Output)
	c.request.MaxOutput = c.reserved.Output
	return err
}

// Waiting implements [Meter].
func (c *call) Waiting(ctx context.Context) error {
	if c.waiting {
		return nil
	}
	c.waiting = true
	return c.run.save(ctx)
}

// Spare implements [Meter].
func (c *call) Spare() int { return MaxLost - 1 - c.run.Lost }

func (r *run) save(ctx context.Context) error {
	if r.job.Save == nil {
		return nil
	}
	return r.job.Save(ctx, r.State)
}
