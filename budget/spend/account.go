package spend

import (
	"fmt"
	"math"
	"time"

	"github.com/emend/emend/budget"
)

// account is one cap, in money or in tokens. It counts while it has no limit too, since it may get one.
type account struct {
	name   string
	money  bool
	period time.Duration // zero is for ever
	shared bool
	limit  int64 // zero is none

	start           time.Time // of the period
	spent, reserved int64
	lease
}

const day = 24 * time.Hour

func newAccounts(hasBoard bool) []*account {
	return []*account{
		{name: "total.usd", money: true},
		{name: "total.tokens"},
		{name: "day.usd", money: true, period: day, shared: hasBoard},
		{name: "day.tokens", period: day, shared: hasBoard},
		{name: "hour.usd", money: true, period: time.Hour, shared: hasBoard},
		{name: "hour.tokens", period: time.Hour, shared: hasBoard},
	}
}

func (a *account) setLimit(caps Caps) {
	c := caps.Total
	switch a.period {
	case day:
		c = caps.Day
	case time.Hour:
		c = caps.Hour
	}
	limit := a.of(budget.Amount{Tokens: c.Tokens, USD: c.USD})
	if limit < a.limit {
		a.granted = 0 // it was granted under the higher cap
	}
	a.limit = limit
}

// of is an amount in the account's unit.
func (a *account) of(x budget.Amount) int64 {
	if a.money {
		return int64(x.USD)
	}
	return x.Tokens
}

// roll starts a new period when the old one is over.
func (a *account) roll(now time.Time) {
	if a.period > 0 && !now.Before(a.end()) {
		a.start = now.Truncate(a.period)
		a.spent = 0
		a.lease = lease{}
	}
}

func (a *account) end() time.Time {
	if a.period == 0 {
		return time.Time{}
	}
	return a.start.Add(a.period)
}

// free is what this worker may reserve now.
func (a *account) free() int64 {
	if a.shared {
		return a.granted - a.spent - a.reserved
	}
	return a.limit - a.spent - a.reserved
}

// left is what the fleet has not spent.
func (a *account) left() int64 { return a.limit - a.spent - a.othersSpent }

// affordableOutput is the highest output cap that keeps a call within what is left.
func (a *account) affordableOutput(call budget.Call) int64 {
	if a.money {
		return call.OutputWithinUSD(budget.USD(a.left()))
	}
	return call.OutputWithinTokens(a.left())
}

func (a *account) settle(reserved, cost int64) {
	const most = math.MaxInt64 / 4 // so that no sum overflows
	a.reserved -= reserved
	a.spent += min(cost, most-a.spent)
}

func (a *account) reached() error {
	return &ReachedError{Cap: a.name, Limit: a.inWords(a.limit), Used: a.inWords(a.limit - a.left()), Until: a.end()}
}

func (a *account) inWords(n int64) string {
	if a.money {
		return "$" + budget.USD(n).String()
	}
	return fmt.Sprint(n, " tokens")
}
