// Package budget decides whether a job can afford another model call.
//
// A [Ledger] reserves a call's worst case before it starts and settles the
// real usage after. Money is exact. The package does no I/O.
package budget

import (
	"errors"
	"fmt"
	"math"
	"math/bits"
	"time"
)

// MinOutput is the smallest output cap that is worth a call.
const MinOutput = 16

// ErrNoPrice reports a money limit on a model whose price is unknown.
var ErrNoPrice = errors.New("a usd budget needs a price for the model")

// Usage is what one call, or several together, used.
type Usage struct {
	InputTokens  int64 `json:"input_tokens"`
	OutputTokens int64 `json:"output_tokens"`

	// CachedTokens and CacheWriteTokens are parts of InputTokens.
	CachedTokens     int64 `json:"cached_tokens,omitzero"`
	CacheWriteTokens int64 `json:"cache_write_tokens,omitzero"`

	// ReasoningTokens is a part of OutputTokens.
	ReasoningTokens int64 `json:"reasoning_tokens,omitzero"`

	// USD is nil when the price of some of the tokens is unknown.
	USD *USD `json:"usd,omitzero"`

	// Estimated says that a provider did not report some of the usage.
	Estimated bool `json:"estimated,omitzero"`

	// UnconfirmedTokens is the worst case of calls that may have been billed
	// but were never answered. It stands outside the budget.
	UnconfirmedTokens int64 `json:"unconfirmed_tokens,omitzero"`
}

// Tokens is input plus output.
func (u Usage) Tokens() int64 { return u.InputTokens + u.OutputTokens }

// Cost is the money spent, or zero when it is unknown.
func (u Usage) Cost() USD {
	if u.USD == nil {
		return 0
	}
	return *u.USD
}

func (u Usage) unpriced() bool { return u.USD == nil && u.Tokens() > 0 }

// Plus returns the two usages together.
func (u Usage) Plus(v Usage) Usage {
	sum := Usage{
		InputTokens:       u.InputTokens + v.InputTokens,
		OutputTokens:      u.OutputTokens + v.OutputTokens,
		CachedTokens:      u.CachedTokens + v.CachedTokens,
		CacheWriteTokens:  u.CacheWriteTokens + v.CacheWriteTokens,
		ReasoningTokens:   u.ReasoningTokens + v.ReasoningTokens,
		Estimated:         u.Estimated || v.Estimated,
		UnconfirmedTokens: u.UnconfirmedTokens + v.UnconfirmedTokens,
	}
	if (u.USD != nil || v.USD != nil) && !u.unpriced() && !v.unpriced() {
		sum.USD = new(u.Cost().Plus(v.Cost()))
	}
	return sum
}

// ExceededError reports a call that the budget cannot cover.
type ExceededError struct {
	// Limit is the setting to raise: attempts, tokens, usd, timeout or deadline.
	Limit  string
	Detail string
}

func (e *ExceededError) Error() string { return e.Detail }

func exceeded(limit, format string, args ...any) error {
	return &ExceededError{Limit: limit, Detail: fmt.Sprintf(format, args...)}
}

// Spent is what a job has used so far. It can be saved and resumed.
type Spent struct {
	Attempts int      `json:"attempts"`
	Usage    Usage    `json:"usage"`
	Worked   Duration `json:"worked"`
}

// Ledger holds one job's spending to its limits. It is not safe for concurrent use.
type Ledger struct {
	Limits Limits
	Spent  Spent
}

// Call is a model call that a job wants to make.
type Call struct {
	// Input is the most tokens that the request can count as.
	Input int64

	// Output is the output cap wanted.
	Output int64

	// Price is nil when unknown.
	Price *Price
}

// Reservation is a call that fits the budget whatever the model writes.
type Reservation struct {
	Input int64

	// Output is the cap to send.
	Output int64

	// Timeout is the working time left. Zero means no limit.
	Timeout time.Duration
}

// Tokens is the call's worst case.
func (r Reservation) Tokens() int64 { return r.Input + r.Output }

// Open returns an [ExceededError] when attempts or time rule out any further call.
func (l *Ledger) Open(now time.Time) error {
	switch lim := l.Limits; {
	case lim.Attempts > 0 && l.Spent.Attempts >= lim.Attempts:
		return exceeded("attempts", "no valid reply within the attempt limit of %d", lim.Attempts)
	case !lim.Deadline.IsZero() && !now.Before(lim.Deadline):
		return exceeded("deadline", "the deadline %s has passed", lim.Deadline.Format(time.RFC3339))
	case lim.Timeout > 0 && time.Duration(l.Spent.Worked) >= lim.Timeout:
		return exceeded("timeout", "the working time of %v is used up", lim.Timeout)
	}
	return nil
}

// Reserve fits c into the tokens and money that are left, lowering its output
// cap as needed. It returns an [ExceededError] when not even [MinOutput] fits,
// and [ErrNoPrice] when money is limited but cannot be counted. A job makes one
// call at a time, so nothing is held between Reserve and [Ledger.Settle].
func (l *Ledger) Reserve(c Call) (Reservation, error) {
	r := Reservation{Input: c.Input, Output: c.Output}
	least := min(c.Output, MinOutput)
	if l.Limits.Timeout > 0 {
		r.Timeout = max(l.Limits.Timeout-time.Duration(l.Spent.Worked), 1)
	}
	if l.Limits.USD > 0 && c.Price == nil {
		return r, ErrNoPrice
	}
	if l.Limits.Tokens > 0 {
		left := l.Limits.Tokens - l.Spent.Usage.Tokens()
		if left < c.Input+least {
			return r, exceeded("tokens", "the next call needs up to %d tokens; %d of %d are left",
				c.Input+least, max(left, 0), l.Limits.Tokens)
		}
		r.Output = min(r.Output, left-c.Input)
	}
	if l.Limits.USD > 0 {
		left := l.Limits.USD - l.Spent.Usage.Cost()
		if need := c.Price.Worst(c.Input, least); left < need {
			return r, exceeded("usd", "the next call needs up to $%v; $%v of $%v is left", need, max(left, 0), l.Limits.USD)
		}
		r.Output = min(r.Output, affordable(left-c.Price.Worst(c.Input, 0), c.Price.Output))
	}
	return r, nil
}

// affordable is how many tokens the money buys at a rate per million.
func affordable(money, rate USD) int64 {
	hi, lo := bits.Mul64(uint64(money), million)
	if rate <= 0 || hi >= uint64(rate) {
		return math.MaxInt64
	}
	q, _ := bits.Div64(hi, lo, uint64(rate))
	return int64(min(q, math.MaxInt64))
}

// Settle records what a call used, and returns that usage with its cost.
func (l *Ledger) Settle(u Usage, price *Price) Usage {
	if u.USD = nil; price != nil {
		u.USD = new(price.Cost(u))
	}
	l.Spent.Usage = l.Spent.Usage.Plus(u)
	return u
}
