package stats

import "github.com/emend/emend/budget"

// Savings is what the providers' discounts took off the list price, as far as prices are known.
type Savings struct {
	// CachedTokens were read from a prompt cache, and are CacheHitPercent of all input. CacheWriteTokens were written.
	CachedTokens     int64   `json:"cached_tokens"`
	CacheWriteTokens int64   `json:"cache_write_tokens"`
	CacheHitPercent  float64 `json:"cache_hit_percent"`

	// CacheUSD is below zero when writes cost more than reads saved.
	CacheUSD budget.USD `json:"cache_usd"`

	// TierUSD was saved by flex and batches.
	TierUSD budget.USD `json:"tier_usd"`

	// PossibleTierUSD is half of what the jobs that used neither have cost.
	PossibleTierUSD budget.USD `json:"possible_tier_usd"`
}

// discounts sums up what some runs were let off.
type discounts struct {
	cached, written int64
	saved           budget.Savings

	// fullPrice is the cost of the runs that no cheaper tier served.
	fullPrice budget.USD
}

func (r *run) discounts() discounts {
	u := r.Usage
	d := discounts{
		cached: u.Cached, written: u.Written,
		saved: budget.Savings{Tier: u.Saved.Tier.value, Cache: u.Saved.Cache.value},
	}
	if d.saved.Tier == 0 {
		d.fullPrice = u.USD.value
	}
	return d
}

func (d *discounts) add(o discounts) {
	d.cached += o.cached
	d.written += o.written
	d.saved = d.saved.Plus(o.saved)
	d.fullPrice = d.fullPrice.Plus(o.fullPrice)
}

func (d discounts) report(inputTokens int64) Savings {
	return Savings{
		CachedTokens: d.cached, CacheWriteTokens: d.written, CacheHitPercent: Percent(d.cached, inputTokens),
		CacheUSD: d.saved.Cache, TierUSD: d.saved.Tier, PossibleTierUSD: d.fullPrice / 2,
	}
}
