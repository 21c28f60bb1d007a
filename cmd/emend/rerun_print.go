package main

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/jsonvalue"
	"github.com/emend/emend/internal/review"
	"github.com/emend/emend/repair"
)

// printChange writes a line for a move to or from review, and one for each field.
func (a *app) printChange(c review.Change) error {
	var lines []string
	switch {
	case wire.KindOf(c.Was) == wire.KindOf(c.Status):
	case c.Status == repair.Fallback:
		lines = append(lines, fmt.Sprintf("now in review (%s)", c.Reason))
	default:
		lines = append(lines, "now a result, and out of review")
	}
	brief := func(value []byte) string { return cmp.Or(jsonvalue.Clip(string(value), 60), "nothing") }
	for _, f := range c.Fields {
		lines = append(lines, fmt.Sprintf("%s  %s → %s", review.Place(f.Path), brief(f.Before), brief(f.After)))
	}
	for _, line := range lines {
		if _, err := fmt.Fprintln(a.stdout, oneLine(c.ID+"  "+line)); err != nil {
			return err
		}
	}
	return nil
}

func (a *app) printRerun(r *rerunReport, dryRun bool) error {
	if a.asJSON {
		return a.printJSON(r)
	}
	summary := fmt.Sprintf("Reran %s: %d changed, %d the same", plural(r.Jobs, "job"), r.Changed, r.Same)
	if dryRun {
		summary = "Would rerun " + plural(r.Jobs, "job")
	}
	for _, count := range []struct {
		n    int
		what string
	}{
		{r.InReview, "in review"}, {r.Decided, "left as a reviewer decided"},
		{r.Dropped, "cancelled or forgotten meanwhile"}, {r.NotKept, "not kept, and so left out"},
	} {
		if count.n > 0 {
			summary += fmt.Sprintf("; %d %s", count.n, count.what)
		}
	}
	if len(r.Fields) > 0 {
		rows := [][]any{nil, {"FIELD", "JOBS CHANGED"}}
		mostFirst := func(a, b string) int { return cmp.Or(r.Fields[b]-r.Fields[a], cmp.Compare(a, b)) }
		for _, field := range slices.SortedFunc(maps.Keys(r.Fields), mostFirst) {
			rows = append(rows, []any{field, r.Fields[field]})
		}
		if err := a.printTable(append(rows, nil)); err != nil {
			return err
		}
	}
	_, err := fmt.Fprintln(a.stdout, summary+".")
	return err
}
