package budget

import (
	"cmp"
	"errors"
	"slices"
)

// Tier is the way in which a provider serves a call. It decides the price.
type Tier string

// The tiers. The empty one is [Standard].
const (
	Standard Tier = "standard"

	// Flex is an ordinary call that may be slow, or be turned away for lack of capacity.
	Flex Tier = "flex"

	// Batch is a line of a file that the provider answers within a day.
	Batch Tier = "batch"
)

// Discounted reports whether the tier is charged at [Price.Batch].
func (t Tier) Discounted() bool { return t == Flex || t == Batch }

// Price is what a model charges for a million tokens.
type Price struct {
	Input USD `json:"input"`

	// CachedInput applies to input read from the provider's prompt cache. Nil means Input.
	CachedInput *USD `json:"cached_input,omitzero"`

	// CacheWrite applies to input written to the prompt cache. Nil means a
	// quarter more than Input, which is what providers that report writes charge.
	CacheWrite *USD `json:"cache_write,omitzero"`

	// Output applies to the reply and to reasoning.
	Output USD `json:"output"`

	// Batch applies to the tiers [Flex] and [Batch]. Nil means half of each rate.
	Batch *Price `json:"batch,omitzero"`

	// Long, unless nil, applies to the whole of a call that has more than LongAbove input tokens.
	Long      *Price `json:"long,omitzero"`
	LongAbove int64  `json:"long_above,omitzero"`
}

// Savings is how much less than the list price was paid.
type Savings struct {
	// Tier was saved by flex and batches.
	Tier USD `json:"tier_usd,omitzero"`

	// Cache was saved by the prompt cache. It is below zero when writes cost more than reads saved.
	Cache USD `json:"cache_usd,omitzero"`
}

// Plus returns the two savings together.
func (s Savings) Plus(t Savings) Savings { return Savings{s.Tier + t.Tier, s.Cache + t.Cache} }

func (p Price) cachedInput() USD {
	if p.CachedInput == nil {
		return p.Input
	}
	return *p.CachedInput
}

func (p Price) cacheWrite() USD {
	if p.CacheWrite == nil {
		return p.Input.Plus(p.Input / 4)
	}
	return *p.CacheWrite
}

// DearestInput is the most that a million input tokens can cost, short of [Price.Long].
func (p Price) DearestInput() USD { return max(p.Input, p.cachedInput(), p.cacheWrite()) }

// Validate says why the price cannot be right.
func (p Price) Validate() error {
	switch {
	case slices.Min([]USD{p.Input, p.cachedInput(), p.cacheWrite(), p.Output}) < 0:
		return errors.New("a price cannot be negative")
	case (p.Long != nil) != (p.LongAbove > 0):
		return errors.New("price.long and price.long_above, a number of input tokens, go together")
	}
	if p.Batch != nil {
		if p.Batch.Batch != nil || p.Batch.Long != nil {
			return errors.New("price.batch takes only rates; those of long calls go in price.long.batch")
		}
		if err := p.Batch.Validate(); err != nil {
			return err
		}
		if p.Batch.Input == 0 && p.Input > 0 || p.Batch.Output == 0 && p.Output > 0 {
			return errors.New("price.batch needs both input and output")
		}
		if !p.covers(*p.Batch) {
			return errors.New("price.batch is above the list price")
		}
	}
	if p.Long == nil {
		return nil
	}
	if !p.Long.covers(p) {
		return errors.New("price.long is below the price of shorter calls")
	}
	return p.Long.Validate()
}

// covers reports whether a reservation at p's rates is enough for a call at q's.
func (p Price) covers(q Price) bool {
	return p.DearestInput() >= q.DearestInput() && p.Output >= q.Output
}

// At returns the price of a call that only the tier can serve. It has no further discount.
func (p Price) At(tier Tier) Price {
	if !tier.Discounted() {
		return p
	}
	rates := p.discounted()
	at := rates
	at.Batch = &rates
	if p.Long != nil {
		at.Long = new(p.Long.At(tier))
		at.LongAbove = p.LongAbove
	}
	return at
}

func (p Price) discounted() Price {
	if p.Batch != nil {
		return *p.Batch
	}
	return p.rates().Times(0.5)
}

// rates is the price without its alternatives.
func (p Price) rates() Price {
	return Price{Input: p.Input, CachedInput: p.CachedInput, CacheWrite: p.CacheWrite, Output: p.Output}
}

// Times returns the price with every rate multiplied by factor.
func (p Price) Times(factor float64) Price {
	p.Input = p.Input.times(factor)
	p.Output = p.Output.times(factor)
	if p.CachedInput != nil {
		p.CachedInput = new(p.CachedInput.times(factor))
	}
	if p.CacheWrite != nil {
		p.CacheWrite = new(p.CacheWrite.times(factor))
	}
	if p.Batch != nil {
		p.Batch = new(p.Batch.Times(factor))
	}
	if p.Long != nil {
		p.Long = new(p.Long.Times(factor))
	}
	return p
}

// Dearer returns a price that is never below p or q.
func (p Price) Dearer(q Price) Price {
	both := dearerRates(p, q)
	both.Batch = new(dearerRates(p.discounted(), q.discounted()))
	if p.Long == nil && q.Long == nil {
		return both
	}
	both.LongAbove = min(cmp.Or(p.LongAbove, q.LongAbove), cmp.Or(q.LongAbove, p.LongAbove))
	both.Long = new(p.ForInput(both.LongAbove + 1).Dearer(q.ForInput(both.LongAbove + 1)))
	return both
}

func dearerRates(p, q Price) Price {
	return Price{
		Input:       max(p.Input, q.Input),
		CachedInput: new(max(p.cachedInput(), q.cachedInput())),
		CacheWrite:  new(max(p.cacheWrite(), q.cacheWrite())),
		Output:      max(p.Output, q.Output),
	}
}

// ForInput returns the price that applies to a call with so many input tokens.
func (p Price) ForInput(tokens int64) Price {
	for p.Long != nil && tokens > p.LongAbove {
		p = *p.Long
	}
	return p
}

// Cost is the price of one call that used u, at its tier.
func (p Price) Cost(u Usage) USD {
	p = p.ForInput(u.InputTokens)
	if u.Tier.Discounted() {
		p = p.discounted()
	}
	written := min(u.CacheWriteTokens, u.InputTokens)
	cached := min(u.CachedTokens, u.InputTokens-written)
	return perMillion(p.Input, u.InputTokens-cached-written).
		Plus(perMillion(p.cachedInput(), cached)).
		Plus(perMillion(p.cacheWrite(), written)).
		Plus(perMillion(p.Output, u.OutputTokens))
}

// Saved is what the tier took off the list price of one call, and what the cache then took off the rest.
func (p Price) Saved(u Usage) Savings {
	plain := Usage{InputTokens: u.InputTokens, OutputTokens: u.OutputTokens}
	list := p.Cost(plain)
	plain.Tier = u.Tier
	uncached := p.Cost(plain)
	return Savings{Tier: list - uncached, Cache: uncached - p.Cost(u)}
}

// Worst is the most that a call with at most these token counts can cost, whichever tier serves it.
func (p Price) Worst(input, output int64) USD {
	p = p.ForInput(input)
	return perMillion(p.DearestInput(), input).Plus(perMillion(p.Output, output))
}
