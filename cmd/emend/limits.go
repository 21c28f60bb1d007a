package main

import (
	"cmp"
	"time"

	"github.com/spf13/pflag"

	"github.com/emend/emend/budget"
	"github.com/emend/emend/internal/config"
	"github.com/emend/emend/repair/pace"
)

// limitFlags bound the work of `run`, `eval` and `calibrate`, which call models themselves.
type limitFlags struct {
	total       pace.Cap
	maxUSD      string
	concurrency int
	maxWait     time.Duration
	tier        string
}

func (l *limitFlags) add(flags *pflag.FlagSet) {
	flags.StringVar(&l.maxUSD, "max-usd", "", "stop before this command spends more than `AMOUNT` dollars")
	flags.Int64Var(&l.total.Tokens, "max-tokens", 0, "stop before this command uses more than `N` tokens")
	flags.IntVar(&l.concurrency, "concurrency", 0, "most jobs in progress (default the config's, or 64)")
	flags.DurationVar(&l.maxWait, "max-wait", 0, "give up when an outage or a limit stops all work for this long "+
		"(default 2m, or 20s for an outage from the start)")
	flags.StringVar(&l.tier, "tier", "",
		"call every model in this `TIER`: standard, or at half the price flex or batch")
}

// check reads the flags' values, and that of --sample.
func (l *limitFlags) check(flags *pflag.FlagSet, sample int) error {
	if flags.Changed("max-usd") {
		usd, err := budget.ParseUSD(l.maxUSD)
		if err != nil {
			return usagef("--max-usd: %w", err)
		}
		l.total.USD = usd
	}
	limits := map[string]int64{
		"max-usd": int64(l.total.USD), "max-tokens": l.total.Tokens, "max-wait": int64(l.maxWait),
		"concurrency": int64(l.concurrency), "sample": int64(sample),
	}
	for name, n := range limits {
		if flags.Changed(name) && n <= 0 {
			return usagef("--%s must be above zero", name)
		}
	}
	return nil
}

// apply lays the flags over the config.
func (l *limitFlags) apply(cfg *config.Config) error {
	cfg.Concurrency = cmp.Or(l.concurrency, cfg.Concurrency)
	if err := cfg.SetTier(budget.Tier(l.tier)); err != nil {
		return usagef("--tier: %w", err)
	}
	return nil
}

func (l *limitFlags) hasCap() bool { return l.total.USD > 0 || l.total.Tokens > 0 }

// share is one of n equal parts of the cap. No part is zero, which would be no cap.
func (l *limitFlags) share(n int) pace.Cap {
	return pace.Cap{
		Tokens: max(l.total.Tokens/int64(n), min(l.total.Tokens, 1)),
		USD:    max(l.total.USD/budget.USD(n), min(l.total.USD, 1)),
	}
}
