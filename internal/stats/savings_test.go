package stats

import (
	"testing"

	"github.com/emend/emend/budget"
	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/repair"
)

func TestSavings(t *testing.T) {
	const cent = budget.Dollar / 100
	price := &budget.Price{Input: budget.Dollar, CachedInput: new(10 * cent)}
	using := func(u budget.Usage) *wire.Outcome {
		u.InputTokens = 1e6
		return with(ended(repair.FirstTry), func(o *wire.Outcome) { o.Usage = u.Priced(price) })
	}
	got := mix{
		using(budget.Usage{Tier: budget.Batch}):    4, // each saves 50 cents
		using(budget.Usage{CachedTokens: 5e5}):     2, // each costs 55 cents
		using(budget.Usage{CacheWriteTokens: 4e5}): 2, // each costs 110 cents
	}.tally(t).report(Query{}).Savings
	want := Savings{
		CachedTokens: 1e6, CacheWriteTokens: 8e5, CacheHitPercent: 12.5,
		CacheUSD: 2*45*cent - 2*10*cent, TierUSD: 200 * cent, PossibleTierUSD: 165 * cent,
	}
	if got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}
