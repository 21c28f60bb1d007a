package stats

import (
	"slices"
	"time"

	"github.com/emend/emend/budget"
	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/repair"
)

// spend is tokens and money. The usd leaves out the unpriced tokens.
type spend struct {
	input, output, unpriced int64
	usd                     budget.USD
}

func (s spend) tokens() int64 { return s.input + s.output }

func (s *spend) add(o spend) {
	s.input += o.input
	s.output += o.output
	s.unpriced += o.unpriced
	s.usd = s.usd.Plus(o.usd)
}

// rung is one attempt, counted from 1, on one model.
type rung struct {
	number int
	model  string
}

// calls is what some attempts gained and cost.
type calls struct {
	made, passed int64
	spend        spend
}

func (c *calls) add(o calls) {
	c.made += o.made
	c.passed += o.passed
	c.spend.add(o.spend)
}

// sums is all that is kept of a set of runs. The zero value is empty.
type sums struct {
	statuses                 map[repair.Status]int64
	reasons                  map[repair.Reason]int64
	rungs                    map[rung]*calls
	paths                    paths
	spend                    spend
	discounts                discounts
	rateLimited, unconfirmed int64
	escalated                int64
	latest                   time.Time

	// reused counts the copies of other jobs' answers, which are in none of the above. Those jobs spent reuseSaved.
	reused     int64
	reuseSaved spend
}

func (s *sums) init() {
	if s.statuses == nil {
		s.statuses = map[repair.Status]int64{}
		s.reasons = map[repair.Reason]int64{}
		s.rungs = map[rung]*calls{}
		s.paths = paths{}
	}
}

func (s *sums) add(r *run) {
	s.init()
	if r.Original != nil {
		s.reused++
		s.reuseSaved.add(r.Original.Usage.spend())
		return
	}
	s.statuses[r.Status]++
	if r.Status == wire.StatusApproved || r.Status == wire.StatusDiscarded {
		return // the rest repeats the fallback's
	}
	fellBack := r.Status == repair.Fallback
	if fellBack {
		s.reasons[r.Reason]++
	}
	s.spend.add(r.spend())
	s.discounts.add(r.discounts())
	s.rateLimited += r.RateLimited
	s.unconfirmed += r.Usage.Unconfirmed
	s.see(r.Time)
	if r.Escalated {
		s.escalated++
	}
	s.addCalls(r)
	s.paths.add(r.History, fellBack)
}

// addCalls numbers a call by the failures before it, so that an escalation is no repair. A vote adds only its cost.
func (s *sums) addCalls(r *run) {
	number := 1
	for i, a := range r.History {
		if i > 0 && a.Part != r.History[i-1].Part {
			number = 1
		}
		own := entry(s.rungs, rung{number, a.Model})
		own.add(calls{made: 1, spend: a.Usage.spend()})
		if r.passed(i) {
			own.passed++
		} else {
			number++
		}
	}
	for _, call := range slices.Concat(r.Votes, r.Pages) {
		entry(s.rungs, rung{1, call.Model}).spend.add(call.Usage.spend())
	}
}

func (s *sums) see(at time.Time) {
	if at.After(s.latest) {
		s.latest = at
	}
}

func (s *sums) merge(o *sums) {
	s.init()
	for status, n := range o.statuses {
		s.statuses[status] += n
	}
	for reason, n := range o.reasons {
		s.reasons[reason] += n
	}
	for r, c := range o.rungs {
		entry(s.rungs, r).add(*c)
	}
	s.paths.merge(o.paths)
	s.spend.add(o.spend)
	s.discounts.add(o.discounts)
	s.rateLimited += o.rateLimited
	s.escalated += o.escalated
	s.reused += o.reused
	s.reuseSaved.add(o.reuseSaved)
	s.unconfirmed += o.unconfirmed
	s.see(o.latest)
}

// between adds up the attempts from one number to another, both included.
func (s *sums) between(first, last int) (sum calls) {
	for r, c := range s.rungs {
		if first <= r.number && r.number <= last {
			sum.add(*c)
		}
	}
	return sum
}

// deepest is the most attempts that a job made.
func (s *sums) deepest() (n int) {
	for r := range s.rungs {
		n = max(n, r.number)
	}
	return n
}
