package pace

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/emend/emend/budget"
	"github.com/emend/emend/budget/spend"
	"github.com/emend/emend/repair"
)

// Only a bill shows whether a provider charges more than a call's worst case, as for
// thinking outside the output cap. Until one has kept within it, calls in flight are
// so few that the spend caps would cover billMargin times their worst case. One more
// goes out every billWait, so that a call that hangs stops nobody for long.
const (
	billMargin = 32
	billWait   = 15 * time.Second
)

// reserve sets the call's worst case aside under the spend caps.
func (p *Permit) reserve(ctx context.Context) error {
	f := p.route.endpoint.fleet
	reserved, err := f.spend.Reserve(ctx, p.route.model.Profile().Worst(p.req), patience)
	if reached, ok := errors.AsType[*spend.ReachedError](err); ok {
		return f.holdForCap(reached)
	}
	if errors.Is(err, spend.ErrNoRoomYet) {
		return &WaitError{Until: time.Now(), Held: true}
	}
	if err == nil {
		p.reserved = reserved
		p.covered, p.capped = f.spend.Covers(reserved)
	}
	return err
}

// waitForBill is how long the call must wait, unless a bill comes or a call ends.
func (e *endpoint) waitForBill(p *Permit, now time.Time) time.Duration {
	fewEnough := int64(e.inFlight.Calls()) < max(p.covered/billMargin, 1)
	if e.worstCaseHeld || !p.capped || fewEnough {
		return 0
	}
	return e.lastStart.Add(billWait).Sub(now)
}

// reservationIsStale reports whether, while the call waited, a bill has raised its worst case or taken its money.
func (p *Permit) reservationIsStale() bool {
	if !p.capped {
		return false
	}
	call := p.route.model.Profile().Worst(p.req).WithOutput(p.reserved.Output)
	return call.Worst().Exceeds(p.reserved.Worst()) || p.route.endpoint.fleet.spend.Overdrawn()
}

// cost is what a usage counts against the spend caps. What it does not report counts in full.
func (p *Permit) cost(u budget.Usage, price *budget.Price) budget.Amount {
	u.InputTokens = cmp.Or(u.InputTokens, p.reserved.Input)
	u.OutputTokens = cmp.Or(u.OutputTokens, p.reserved.Output)
	return budget.Amount{Tokens: u.Tokens(), USD: u.Priced(price).Cost()}
}

// costOfFailure counts what may have been billed in full. The failure is nil when the model could not name it.
func (p *Permit) costOfFailure(failure *repair.CallError) budget.Amount {
	if failure == nil || failure.Unconfirmed {
		return p.reserved.Worst()
	}
	return budget.Amount{Tokens: failure.Usage.Tokens(), USD: failure.Usage.Priced(p.reserved.Price).Cost()}
}

// cutBySpendCap is the failure for a reply that a lowered output cap has cut, which must not cost the job an attempt.
func cutBySpendCap(reply repair.Reply) error {
	return &repair.CallError{
		Fault: repair.Blocked, Cause: causeSpendCap, Blame: repair.BlameProvider,
		Usage: reply.Usage, Unconfirmed: reply.Usage.Tokens() == 0,
	}
}
