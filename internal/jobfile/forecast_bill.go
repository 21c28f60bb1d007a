package jobfile

import (
	"cmp"
	"hash/maphash"
	"maps"
	"slices"

	"github.com/emend/emend/budget"
	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/repair"
	"github.com/emend/emend/repair/openai"
)

// The kinds of [Saving], beside the names of tiers.
const (
	ByReuse = "reuse"
	ByCache = "cache"
)

// Saving is what one way to pay less takes off a forecast.
type Saving struct {
	// Kind is [ByReuse], [ByCache], "batch" or "flex".
	Kind string `json:"kind"`

	// Counted says that the forecast's cost is already less by it.
	Counted bool `json:"counted"`

	// MinUSD is for replies of no length, and MaxUSD for the longest. The cache may miss, and so saves from zero.
	MinUSD budget.USD `json:"min_usd"`
	MaxUSD budget.USD `json:"max_usd"`
}

// A bill prices the rows of a forecast.
type bill struct {
	Forecaster
	inputUSD, maxUSD budget.USD
	unpriced         bool
	savings          map[Saving]Saving // by kind, and whether it is counted

	// seen has a hash of each distinct row.
	seen map[uint64]bool
	seed maphash.Seed

	// prefixes has, for each model that a row has gone to, the tokens that all of the task's requests start with.
	prefixes map[string]int64
}

func newBill(fc Forecaster) *bill {
	return &bill{
		Forecaster: fc, savings: map[Saving]Saving{},
		seen: map[uint64]bool{}, seed: maphash.MakeSeed(), prefixes: map[string]int64{},
	}
}

// add counts a job whose calls have been planned.
func (b *bill) add(f *Forecast, job *wire.Job, calls []firstCall) {
	model := b.firstModel(job)
	terms := b.Terms[model.Name]
	f.PriceDate = cmp.Or(f.PriceDate, terms.PriceDate)
	isRepeat := b.repeats(job)
	if isRepeat {
		f.Repeats++
		for _, call := range calls {
			b.save(ByReuse, b.Task.Reuses(), call.costs(terms.Tier))
		}
	}
	if isRepeat && b.Task.Reuses() {
		return
	}
	for _, call := range calls {
		f.InputTokens += call.input
		f.MaxOutputTokens += call.output
		b.charge(call, terms)
	}
	b.readCache(calls[len(calls)-1], model, terms)
}

func (b *bill) firstModel(job *wire.Job) repair.Profile {
	models, _ := b.models(job) // planning has found them
	return models[0]
}

// repeats notes a job, and reports whether an equal one came before.
func (b *bill) repeats(job *wire.Job) bool {
	key := maphash.Comparable(b.seed, [...]string{job.Model, job.Fingerprint(), b.Task.Scope(job.Meta)})
	before := b.seen[key]
	b.seen[key] = true
	return before
}

func (b *bill) charge(call firstCall, terms openai.Terms) {
	if call.price == nil {
		b.unpriced = true
		return
	}
	b.inputUSD += call.costs(terms.Tier).least
	reservedAt := *call.price // a flex call may be served at the list price
	if terms.Tier == budget.Batch {
		reservedAt = reservedAt.At(budget.Batch)
	}
	b.maxUSD += reservedAt.Worst(call.input, call.output)

	tiers := terms.Cheaper
	if terms.Tier != "" {
		tiers = []budget.Tier{terms.Tier}
	}
	for _, tier := range tiers {
		list, less := call.costs(budget.Standard), call.costs(tier)
		b.save(string(tier), tier == terms.Tier, costs{list.least - less.least, list.most - less.most})
	}
}

// readCache counts the start of a call as read from the cache, unless the call is the model's first.
func (b *bill) readCache(call firstCall, model repair.Profile, terms openai.Terms) {
	prefix, warm := b.prefixes[model.Name]
	if !warm {
		b.prefixes[model.Name] = b.Task.ForecastShared(model)
		return
	}
	if call.price == nil || terms.CachesFrom == 0 || prefix < terms.CachesFrom {
		return
	}
	usage := budget.Usage{InputTokens: call.input, CachedTokens: min(prefix, call.input), Tier: terms.Tier}
	b.save(ByCache, false, costs{most: call.price.Saved(usage).Cache})
}

func (b *bill) save(kind string, counted bool, amount costs) {
	if amount.most <= 0 {
		return
	}
	key := Saving{Kind: kind, Counted: counted}
	sum := cmp.Or(b.savings[key], key)
	sum.MinUSD += amount.least
	sum.MaxUSD += amount.most
	b.savings[key] = sum
}

// close puts the dollars in the forecast, if every call has a price.
func (b *bill) close(f *Forecast) {
	if b.unpriced || f.Rows == f.Bad {
		return
	}
	f.InputUSD = &b.inputUSD
	f.MaxUSD = &b.maxUSD
	f.Savings = slices.SortedFunc(maps.Values(b.savings), func(s, t Saving) int {
		return cmp.Or(cmp.Compare(s.Kind, t.Kind), cmp.Compare(s.MaxUSD, t.MaxUSD))
	})
}

// costs is the price of a call with no reply, and with the longest.
type costs struct{ least, most budget.USD }

func (c firstCall) costs(tier budget.Tier) costs {
	if c.price == nil {
		return costs{}
	}
	return costs{
		least: c.price.Cost(budget.Usage{InputTokens: c.input, Tier: tier}),
		most:  c.price.Cost(budget.Usage{InputTokens: c.input, OutputTokens: c.output, Tier: tier}),
	}
}
