package pace

import (
	"cmp"
	"context"
	"errors"

	"github.com/emend/emend/budget"
	"github.com/emend/emend/repair"
)

// amount is a spend in both of the units that can be capped.
type amount struct {
	usd    budget.USD
	tokens int64
}

// charge is a call's worst case, held against the caps while it runs.
type charge struct {
	price         *budget.Price
	input, output int64
	lowered       bool // output is below the request's cap
}

func (c charge) worst() amount {
	a := amount{tokens: c.input + c.output}
	if c.price != nil {
		a.usd = c.price.Worst(c.input, c.output)
	}
	return a
}

// actual is what a call cost. What may have been billed counts in full.
func (c charge) actual(reply *repair.Reply, err error, failure *repair.CallError) amount {
	u := reply.Usage
	switch {
	case c.input == 0 || errors.Is(err, errStale):
		return amount{}
	case failure != nil && !failure.Unconfirmed:
		u = failure.Usage
	case err != nil:
		return c.worst()
	default:
		u.InputTokens, u.OutputTokens = cmp.Or(u.InputTokens, c.input), cmp.Or(u.OutputTokens, c.output)
	}
	a := amount{tokens: u.Tokens()}
	if price := cmp.Or(reply.Price, c.price); price != nil {
		a.usd = price.Cost(u)
	}
	return a
}

// fit keeps m within the charge.
func (c charge) fit(m repair.Model) repair.Model {
	if !c.lowered {
		return m
	}
	return lowered{m, c}
}

// lowered calls a model with the output cap that a spend cap leaves.
type lowered struct {
	repair.Model
	charge charge
}

// Complete turns a cut reply into a failure: the cap cut it, so it must not cost an attempt.
func (l lowered) Complete(ctx context.Context, req *repair.Request) (repair.Reply, error) {
	small := *req
	small.MaxOutput = l.charge.output
	reply, err := l.Model.Complete(ctx, &small)
	if err == nil && reply.Cut {
		return repair.Reply{}, &repair.CallError{
			Fault: repair.Blocked, Cause: causeSpend, Usage: reply.Usage, Unconfirmed: reply.Usage.Tokens() == 0,
		}
	}
	return reply, err
}
