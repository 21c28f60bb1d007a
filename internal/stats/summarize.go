package stats

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/repair"
)

// maxPoints bounds a series. Older points are left out.
const maxPoints = 400

func (t *tally) report(q Query) Report {
	cells := maps.Clone(t.cells)
	maps.DeleteFunc(cells, func(p place, _ *sums) bool { return !q.keeps(p, t.width(p.at)) })
	var all sums
	for _, s := range cells {
		all.merge(s)
	}
	r := Report{
		Totals: all.totals(), Reasons: all.reasons, Attempts: all.attempts(), Models: all.models(),
		Paths: failingPaths(cells), Groups: groups(cells, q.By), Advice: advise(cells), Unreadable: t.unreadable,
		Audits: t.reportAudits(q), Savings: all.discounts.report(all.spend.input),
	}
	r.Series, r.Step = t.series(cells, q)
	return r
}

// regroup merges the cells that have the same key.
func regroup[K comparable](cells map[place]*sums, key func(place) K) map[K]*sums {
	merged := map[K]*sums{}
	for p, s := range cells {
		entry(merged, key(p)).merge(s)
	}
	return merged
}

// Percent is part over whole, to two decimal places, and zero when the whole is.
func Percent[N ~int | ~int64](part, whole N) float64 {
	if whole == 0 {
		return 0
	}
	return math.Round(1e4*float64(part)/float64(whole)) / 100
}

// share is the [Percent] that one spend is of another: in money where that is known, or else in tokens.
func share(part, whole spend) (percent float64, basis string) {
	if part.unpriced == 0 && whole.unpriced == 0 && whole.usd > 0 {
		return Percent(part.usd, whole.usd), "usd"
	}
	return Percent(part.tokens(), whole.tokens()), "tokens"
}

func (s spend) cost() Cost {
	c := Cost{InputTokens: s.input, OutputTokens: s.output, KnownUSD: s.usd, UnpricedTokens: s.unpriced}
	if s.unpriced == 0 {
		c.USD = new(s.usd)
	}
	return c
}

func (s *sums) totals() Totals {
	t := Totals{
		FirstTry: s.statuses[repair.FirstTry], Rescued: s.statuses[repair.Rescued],
		Repaired: s.statuses[repair.Repaired], Fallback: s.statuses[repair.Fallback],
		Approved: s.statuses[wire.StatusApproved], Discarded: s.statuses[wire.StatusDiscarded],
		Escalated: s.escalated, Cost: s.spend.cost(), RateLimited: s.rateLimited, UnconfirmedTokens: s.unconfirmed,
	}
	valid := t.FirstTry + t.Rescued + t.Repaired
	later := s.between(2, math.MaxInt)
	tried := s.between(2, 2).made
	t.Jobs = valid + t.Fallback
	t.ValidPercent = Percent(valid, t.Jobs)
	t.RepairRatePercent = Percent(tried, t.Jobs)
	t.RepairSuccessPercent = Percent(later.passed, tried)
	t.RepairOverheadPercent, t.OverheadBasis = share(later.spend, s.between(1, 1).spend)
	t.USDPerValid, t.TokensPerValid = t.Per(valid + s.reused)
	if s.reused > 0 {
		t.Reused = s.reused
		t.ReuseSaved = new(s.reuseSaved.cost())
	}
	return t
}

func (c calls) report(attempt int, model string) Calls {
	return Calls{
		Attempt: attempt, Model: model, Made: c.made, Passed: c.passed,
		PassedPercent: Percent(c.passed, c.made), Cost: c.spend.cost(),
	}
}

func (s *sums) attempts() (list []Calls) {
	for n := range s.deepest() {
		list = append(list, s.between(n+1, n+1).report(n+1, ""))
	}
	return list
}

func (s *sums) models() (list []Calls) {
	models := map[string]*calls{}
	for r, c := range s.rungs {
		entry(models, r.model).add(*c)
	}
	for _, name := range slices.Sorted(maps.Keys(models)) {
		list = append(list, models[name].report(0, name))
	}
	return list
}

func failingPaths(cells map[place]*sums) (list []Path) {
	for task, s := range regroup(cells, func(p place) string { return p.task }) {
		jobs := s.totals().Jobs
		for at, n := range s.paths {
			list = append(list, Path{
				Task: task, Path: at.Path, Check: at.Check,
				Jobs: n.jobs, Percent: Percent(n.jobs, jobs), Fallbacks: n.fallbacks,
			})
		}
	}
	slices.SortFunc(list, func(a, b Path) int {
		return cmp.Or(cmp.Compare(b.Jobs, a.Jobs), cmp.Compare(a.Task, b.Task),
			cmp.Compare(a.Path, b.Path), cmp.Compare(a.Check, b.Check))
	})
	return list[:min(len(list), reportedPaths)]
}

// groups lists versions in the order of their last use, and all else by name.
func groups(cells map[place]*sums, by []Dimension) (list []Group) {
	if len(by) == 0 {
		return nil
	}
	lastUse := regroup(cells, func(p place) string { return p.label(by).Version })
	for label, s := range regroup(cells, func(p place) Label { return p.label(by) }) {
		list = append(list, Group{label, s.totals()})
	}
	slices.SortFunc(list, func(a, b Group) int {
		return cmp.Or(cmp.Compare(a.Task, b.Task), lastUse[a.Version].latest.Compare(lastUse[b.Version].latest),
			cmp.Compare(a.Version, b.Version), cmp.Compare(a.Model, b.Model), cmp.Compare(a.Period, b.Period))
	})
	return list
}

func (p place) label(by []Dimension) (l Label) {
	for _, d := range by {
		switch d {
		case ByTask:
			l.Task = p.task
		case ByVersion:
			l.Task = p.task
			l.Version = p.version
		case ByModel:
			l.Model = p.model
		case ByHour:
			l.Period = p.at.Format("2006-01-02T15:00Z")
		case ByDay:
			l.Period = p.at.Format(time.DateOnly)
		case ByWeek:
			year, week := p.at.ISOWeek()
			l.Period = fmt.Sprintf("%d-W%02d", year, week)
		case ByMonth:
			l.Period = p.at.Format("2006-01")
		}
	}
	return l
}

// series runs from the query's start, or the first outcome, in steps as wide as the cells there.
func (t *tally) series(cells map[place]*sums, q Query) (points []Point, step time.Duration) {
	if len(cells) == 0 {
		return nil, time.Minute
	}
	first, last := cmp.Or(q.Since, t.now), cmp.Or(q.Until, t.now)
	for p := range cells {
		if p.at.Before(first) {
			first = p.at
		}
	}
	step = t.step(first)
	steps := regroup(cells, func(p place) time.Time { return p.at.Truncate(step) })
	for at := last.UTC().Truncate(step); at.Add(step).After(first) && len(points) < maxPoints; at = at.Add(-step) {
		points = append(points, Point{at, entry(steps, at).totals()})
	}
	slices.Reverse(points)
	return points, step
}
