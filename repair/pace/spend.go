package pace

import (
	"fmt"
	"math"
	"sort"
	"time"

	"github.com/emend/emend/budget"
)

// Cap limits spending. Zero in a field means no such limit.
type Cap struct {
	// USD needs a price for every endpoint. A call to one without fails with [budget.ErrNoPrice].
	USD    budget.USD `json:"usd,omitzero"`
	Tokens int64      `json:"tokens,omitzero"`
}

// Caps limit spending above the job. Reaching one holds every model.
type Caps struct {
	// Total is for the life of this process.
	Total Cap `json:"total,omitzero"`

	// Hour and Day are for the whole fleet, by the clock in UTC.
	Hour Cap `json:"hour,omitzero"`
	Day  Cap `json:"day,omitzero"`
}

const causeSpend = "spend_cap"

// purse holds a worker to its caps.
type purse struct {
	fleet    *Fleet
	accounts []*account
	waiting  int     // jobs that it has stopped
	output   float64 // the usual reply
	shown    *Hold
	ledger
}

func newPurse(f *Fleet) purse {
	p := purse{fleet: f}
	open := func(name string, period time.Duration, c Cap) {
		shared := period > 0 && f.cfg.Board != nil
		if c.USD > 0 {
			p.accounts = append(p.accounts, &account{name: name + ".usd", money: true, limit: int64(c.USD), period: period, shared: shared})
		}
		if c.Tokens > 0 {
			p.accounts = append(p.accounts, &account{name: name + ".tokens", limit: c.Tokens, period: period, shared: shared})
		}
	}
	open("total", 0, f.cfg.Caps.Total)
	open("day", 24*time.Hour, f.cfg.Caps.Day)
	open("hour", time.Hour, f.cfg.Caps.Hour)
	return p
}

// reserve holds the call's worst case against every cap, or has the job wait,
// with the time at which a cap starts afresh.
func (p *purse) reserve(j *job, c *call, now time.Time) (ok bool, until time.Time, err error) {
	if len(p.accounts) == 0 {
		return true, until, nil
	}
	profile := c.route.Model.Profile()
	ch := charge{price: profile.Price, input: c.req.Bound() + profile.Framing, output: c.req.MaxOutput}
	if profile.SchemaTwice && c.req.Format != nil {
		ch.input += int64(len(c.req.Format.Schema))
	}
	least := min(max(int64(2*p.output), 4*budget.MinOutput), ch.output)
	if j.cut {
		least = ch.output
	}
	for _, a := range p.accounts {
		if a.money && ch.price == nil {
			return false, until, fmt.Errorf("spend cap on model %s: %w", profile.Name, budget.ErrNoPrice)
		}
		a.roll(now)
		if ch = a.lower(ch); ch.output < least {
			p.stop(j)
			p.fleet.show(&p.shown, a.hold(now))
			return false, a.end(), nil
		}
	}
	for _, a := range p.accounts {
		if need := a.of(ch.worst()); need > a.free() {
			a.need = need
			p.stop(j)
			p.fleet.share()
			return false, a.end(), nil
		}
	}
	for _, a := range p.accounts {
		a.reserved += a.of(ch.worst())
		a.used = now
	}
	c.charge = ch
	p.review()
	return true, until, nil
}

func (p *purse) stop(j *job) {
	j.unpaid = true
	p.waiting++
}

// review ends the hold once it stops no job.
func (p *purse) review() {
	if p.waiting == 0 && len(p.accounts) > 0 {
		p.fleet.show(&p.shown, nil)
		p.fleet.room.fire()
	}
}

// settle replaces a call's reservation with its cost.
func (p *purse) settle(c *call, cost amount, now time.Time) {
	for _, a := range p.accounts {
		a.roll(now)
		a.reserved -= a.of(c.charge.worst())
		a.spent += min(a.of(cost), math.MaxInt64/4-a.spent)
	}
	if p.waiting > 0 {
		p.fleet.changed.fire()
	}
}

func (p *purse) saw(u budget.Usage) { p.output = blend(p.output, float64(u.OutputTokens)) }

// account is one cap, in money or in tokens.
type account struct {
	name   string
	money  bool
	limit  int64
	period time.Duration // zero is for ever
	shared bool

	window          time.Time // the start of the period
	spent, reserved int64
	lease
}

func (a *account) of(x amount) int64 {
	if a.money {
		return int64(x.usd)
	}
	return x.tokens
}

// roll starts a new period when the old one is over.
func (a *account) roll(now time.Time) {
	if a.period > 0 && !now.Before(a.end()) {
		a.window, a.spent, a.lease = now.Truncate(a.period), 0, lease{}
	}
}

func (a *account) end() time.Time {
	if a.period == 0 {
		return time.Time{}
	}
	return a.window.Add(a.period)
}

// free is what this worker may reserve now.
func (a *account) free() int64 {
	if a.shared {
		return a.granted - a.spent - a.reserved
	}
	return a.limit - a.spent - a.reserved
}

// lower cuts the output cap to what the fleet has not spent, so that a cap
// smaller than one worst case still gets its calls.
func (a *account) lower(c charge) charge {
	left := a.limit - a.spent - a.othersSpent
	if a.of(c.worst()) <= left {
		return c
	}
	c.lowered, c.output = true, int64(sort.Search(int(c.output), func(n int) bool {
		return a.of(charge{price: c.price, input: c.input, output: int64(n)}.worst()) > left
	}))-1
	return c
}

func (a *account) hold(now time.Time) *Hold {
	limit := fmt.Sprint(a.limit, " tokens")
	if a.money {
		limit = "$" + budget.USD(a.limit).String()
	}
	cure := fmt.Sprintf("the next call could pass the spend cap of %s (%s): raise the cap", limit, a.name)
	if a.period > 0 {
		cure += ", or wait until " + a.end().UTC().Format("15:04 UTC")
	}
	return &Hold{Cause: causeSpend, Cure: cure, Since: now, Until: a.end(), Lasting: true}
}
