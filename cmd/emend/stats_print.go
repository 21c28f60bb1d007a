package main

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/emend/emend/budget"
	"github.com/emend/emend/internal/review"
	"github.com/emend/emend/internal/stats"
)

func (a *app) printStats(r stats.Report) error {
	if r.Jobs+r.Reused+r.Approved+r.Discarded == 0 {
		_, err := fmt.Fprintln(a.stdout, "No outcomes match. For those of `emend run`, name its folder with --state.")
		return err
	}
	advice := [][]any{{"ADVICE"}}
	for _, tip := range r.Advice {
		advice = append(advice, []any{tip.Task + ": " + tip.Text})
	}
	return a.printTables(groupRows(r), summaryRows(r), auditRows(r.Audits),
		callRows("ATTEMPT", r.Attempts), callRows("MODEL", r.Models), pathRows(r.Paths), advice)
}

func groupRows(r stats.Report) [][]any {
	rows := [][]any{{"", "JOBS", "FIRST TRY", "RESCUED", "REPAIRED", "FALLBACK", "COST", "PER VALID", "OVERHEAD"}}
	add := func(name string, t stats.Totals) {
		rows = append(rows, []any{
			name, t.Jobs, countOf(t.FirstTry, t.Jobs), countOf(t.Rescued, t.Jobs),
			countOf(t.Repaired, t.Jobs), countOf(t.Fallback, t.Jobs),
			spent(t.USD, t.Tokens()), spent(t.USDPerValid, t.TokensPerValid),
			fmt.Sprint(t.RepairOverheadPercent, "%"),
		})
	}
	for _, g := range r.Groups {
		parts := []string{g.Task, g.Version, g.Model, g.Period}
		name := strings.Join(slices.DeleteFunc(parts, func(s string) bool { return s == "" }), " ")
		add(cmp.Or(name, "(no call)"), g.Totals)
	}
	if len(r.Groups) > 1 {
		add("(all)", r.Totals)
	}
	return rows
}

func summaryRows(r stats.Report) [][]any {
	rows := [][]any{
		{"Repairs", fmt.Sprintf("%v%% of jobs took more than one attempt, and %v%% of those passed; "+
			"they add %v%% in %s",
			r.RepairRatePercent, r.RepairSuccessPercent, r.RepairOverheadPercent, r.OverheadBasis)},
		{"Tokens", fmt.Sprintf("%d in, %d out, %d unconfirmed", r.InputTokens, r.OutputTokens, r.UnconfirmedTokens)},
		{"429s", r.RateLimited},
	}
	if r.USD == nil && r.KnownUSD > 0 {
		cost := fmt.Sprintf("$%v, and %s whose price is unknown", r.KnownUSD, plural(r.UnpricedTokens, "token"))
		rows = append(rows, []any{"Cost", cost})
	}
	if saved := r.ReuseSaved; saved != nil {
		rows = append(rows, []any{"Reused", fmt.Sprintf("%s more took an equal job's answer, which saved %s",
			plural(r.Reused, "job"), spent(saved.USD, saved.Tokens()))})
	}
	if r.Escalated > 0 {
		rows = append(rows, []any{"Escalated", countOf(r.Escalated, r.Jobs)})
	}
	rows = append(rows, savingRows(r)...)
	var reasons []string
	for _, reason := range slices.Sorted(maps.Keys(r.Reasons)) {
		reasons = append(reasons, fmt.Sprint(reason, " ", r.Reasons[reason]))
	}
	if reasons != nil {
		rows = append(rows, []any{"Fallbacks", strings.Join(reasons, ", ")})
	}
	if r.Approved+r.Discarded > 0 {
		rows = append(rows, []any{"Reviewed", fmt.Sprintf("%d approved, %d discarded", r.Approved, r.Discarded)})
	}
	return rows
}

func savingRows(r stats.Report) (rows [][]any) {
	s := r.Savings
	if r.InputTokens > 0 {
		cache := fmt.Sprintf("%v%% of input tokens were read from it", s.CacheHitPercent)
		if s.CacheUSD > 0 {
			cache += ", which saved " + budget.Rounded(s.CacheUSD.Float())
		} else if s.CacheUSD < 0 {
			cache += "; writes cost " + budget.Rounded(-s.CacheUSD.Float()) + " more than reads saved"
		}
		rows = append(rows, []any{"Prompt cache", cache})
	}
	var tiers []string
	if s.TierUSD > 0 {
		tiers = append(tiers, "saved "+budget.Rounded(s.TierUSD.Float()))
	}
	if s.PossibleTierUSD > 0 {
		possible := budget.Rounded(s.PossibleTierUSD.Float())
		tiers = append(tiers, "would have saved about "+possible+" on the jobs at full price, if the provider has them")
	}
	if tiers != nil {
		rows = append(rows, []any{"Batches, flex", strings.Join(tiers, "; ")})
	}
	return rows
}

func auditRows(audits []stats.Audit) [][]any {
	rows := [][]any{{"AUDIT", "MODELS", "THRESHOLD", "AUDITED", "WRONG", "95% INTERVAL", "PROMISE"}}
	for _, a := range audits {
		promise := "none"
		if a.MaxWrongPercent > 0 {
			promise = fmt.Sprintf("under %v%%", a.MaxWrongPercent)
		}
		if a.Broken {
			promise += ", broken"
		}
		rows = append(rows, []any{
			a.Task + " " + a.Version, strings.Join(a.Models, ", "), a.Threshold, a.Audited, countOf(a.Wrong, a.Audited),
			fmt.Sprintf("%v%% to %v%%", a.LowPercent, a.HighPercent), promise,
		})
	}
	return rows
}

func callRows(title string, calls []stats.Calls) [][]any {
	rows := [][]any{{title, "CALLS", "PASSED", "COST", "PER PASS"}}
	for _, c := range calls {
		rows = append(rows, []any{
			cmp.Or(c.Model, fmt.Sprint(c.Attempt)), c.Made, countOf(c.Passed, c.Made),
			spent(c.USD, c.Tokens()), spent(c.Per(c.Passed)),
		})
	}
	return rows
}

func pathRows(paths []stats.Path) [][]any {
	rows := [][]any{{"FAILING PATH", "TASK", "CHECK", "JOBS", "FELL BACK"}}
	for _, p := range paths {
		jobs := fmt.Sprintf("%d (%v%%)", p.Jobs, p.Percent)
		rows = append(rows, []any{review.Place(p.Path), p.Task, p.Check, jobs, p.Fallbacks})
	}
	return rows
}
