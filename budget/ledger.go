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

	// Tier served the call. It is empty for [Standard], and for several calls together.
	Tier Tier `json:"tier,omitzero"`

	// Saved is how much more the tokens would have cost at the list price.
	Saved Savings `json:"saved,omitzero"`

	// Estimated says that a provider did not report some of the usage.
	Estimated bool `json:"estimated,omitzero"`

	// UnconfirmedTokens is the worst case of calls that may have been billed
	// but were never answered. It stands outside the budget.
	UnconfirmedTokens int64 `json:"unconfirmed_tokens,omitzero"`

	// UnconfirmedUSD is the most that those calls can have cost, as far as their prices are known.
	UnconfirmedUSD USD `json:"unconfirmed_usd,omitzero"`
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
		Saved:             u.Saved.Plus(v.Saved),
		Estimated:         u.Estimated || v.Estimated,
		UnconfirmedTokens: u.UnconfirmedTokens + v.UnconfirmedTokens,
		UnconfirmedUSD:    u.UnconfirmedUSD.Plus(v.UnconfirmedUSD),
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

	// Reserved is the worst case of the calls that are reserved and not yet settled.
	Reserved Amount
}

// Call is a model call that a job wants to make.
type Call struct {
	// Input is the most tokens that the request can count as.
	Input int64

	// Output is the output cap wanted.
	Output int64

	// Extra is the most output that may be billed beyond the cap.
	Extra int64

	// Price is nil when unknown.
	Price *Price
}

// Worst is the most that the call can use. Its cost is zero when the price is unknown.
func (c Call) Worst() Amount {
	worst := Amount{Tokens: c.Input + c.Output + c.Extra}
	if c.Price != nil {
		worst.USD = c.Price.Worst(c.Input, c.Output+c.Extra)
	}
	return worst
}

// WithOutput returns the call with another output cap.
func (c Call) WithOutput(output int64) Call {
	c.Output = output
	return c
}

// OutputWithinTokens is the highest output cap under which the call uses at most so many tokens.
func (c Call) OutputWithinTokens(tokens int64) int64 { return tokens - c.WithOutput(0).Worst().Tokens }

// OutputWithinUSD is the highest output cap under which the call costs at most so much. The call must have a price.
func (c Call) OutputWithinUSD(money USD) int64 {
	left := money - c.WithOutput(0).Worst().USD
	if left < 0 {
		return 0
	}
	return affordable(left, c.Price.ForInput(c.Input).Output)
}

// Amount is spending, in both of the units that can be limited.
type Amount struct {
	Tokens int64 `json:"tokens"`
	USD    USD   `json:"usd,omitzero"`
}

// Exceeds reports whether a is more than b in either unit.
func (a Amount) Exceeds(b Amount) bool { return a.Tokens > b.Tokens || a.USD > b.USD }

// Plus returns the two amounts together.
func (a Amount) Plus(b Amount) Amount { return Amount{a.Tokens + b.Tokens, a.USD.Plus(b.USD)} }

// Reservation is a call that fits the budget whatever the model writes.
type Reservation struct {
	Input int64 `json:"input"`

	// Output is the cap to send.
	Output int64 `json:"output"`

	// Worst is the most that the call can use.
	Worst Amount `json:"worst"`

	// Timeout is the working time left. Zero means no limit.
	Timeout time.Duration `json:"-"`
}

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
// and [ErrNoPrice] when money is limited but cannot be counted.
//
// Open reservations do not lower the cap, since most of what they set aside comes
// back. Beside any, the call may be made only once [Ledger.Fits] says so.
func (l *Ledger) Reserve(c Call) (Reservation, error) {
	if l.Limits.USD > 0 && c.Price == nil {
		return Reservation{}, ErrNoPrice
	}
	least := c.WithOutput(min(c.Output, MinOutput)).Worst()
	if l.Limits.Tokens > 0 {
		left := l.Limits.Tokens - l.Spent.Usage.Tokens()
		if left < least.Tokens {
			return Reservation{}, exceeded("tokens", "the next call needs up to %d tokens; %d of %d are left",
				least.Tokens, max(left, 0), l.Limits.Tokens)
		}
		c.Output = min(c.Output, c.OutputWithinTokens(left))
	}
	if l.Limits.USD > 0 {
		left := l.Limits.USD - l.Spent.Usage.Cost()
		if left < least.USD {
			return Reservation{}, exceeded("usd", "the next call needs up to $%v; $%v of $%v is left",
				least.USD, max(left, 0), l.Limits.USD)
		}
		c.Output = min(c.Output, c.OutputWithinUSD(left))
	}
	r := Reservation{Input: c.Input, Output: c.Output, Worst: c.Worst()}
	if l.Limits.Timeout > 0 {
		r.Timeout = max(l.Limits.Timeout-time.Duration(l.Spent.Worked), 1)
	}
	return r, nil
}

// Fits reports whether the budget covers the worst case of r together with that of the open reservations.
func (l *Ledger) Fits(r Reservation) bool {
	spent := Amount{l.Spent.Usage.Tokens(), l.Spent.Usage.Cost()}
	worst := spent.Plus(l.Reserved).Plus(r.Worst)
	tokensFit := l.Limits.Tokens == 0 || worst.Tokens <= l.Limits.Tokens
	moneyFits := l.Limits.USD == 0 || worst.USD <= l.Limits.USD
	return tokensFit && moneyFits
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

// Priced returns the usage with its cost: that at the price, or what the provider has billed if that is more.
func (u Usage) Priced(price *Price) Usage {
	if price != nil {
		u.USD = new(max(price.Cost(u), u.Cost()))
		u.Saved = price.Saved(u)
	}
	return u
}

// Settle records what a call used, and returns that usage with its cost.
func (s *Spent) Settle(u Usage, price *Price) Usage {
	u = u.Priced(price)
	s.Usage = s.Usage.Plus(u)
	return u
}

// Lose records the worst case of a call that may have been billed but was never answered.
func (s *Spent) Lose(worst Amount) {
	s.Usage.UnconfirmedTokens += worst.Tokens
	s.Usage.UnconfirmedUSD = s.Usage.UnconfirmedUSD.Plus(worst.USD)
}
