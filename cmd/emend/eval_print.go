package main

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/emend/emend/internal/eval"
	"github.com/emend/emend/internal/jsonvalue"
	"github.com/emend/emend/internal/review"
	"github.com/emend/emend/repair"
)

type evalReport struct {
	Tasks      []eval.Score     `json:"tasks"`
	Comparison *eval.Comparison `json:"comparison,omitzero"`
	Missed     []string         `json:"missed_thresholds"`
}

func (v *evaluation) print(r evalReport) error {
	tables := [][][]any{scoreRows(r.Tasks), fieldRows(r.Tasks)}
	for i, s := range r.Tasks {
		tables = append(tables, labelRows(s))
		if s.Confidence != nil {
			tables = append(tables, rankingRows(s), curveRows("THRESHOLD OF "+s.File, s.Confidence.Curve))
		}
		if v.misses {
			tables = append(tables, missRows(s))
		} else {
			r.Tasks[i].Misses = nil
		}
	}
	if len(r.Tasks) == 2 {
		r.Comparison = new(eval.Compare(r.Tasks[0], r.Tasks[1]))
		tables = append(tables, comparisonRows(r))
	}
	if v.asJSON {
		return v.printJSON(r)
	}
	return v.printTables(tables...)
}

func comparisonRows(r evalReport) [][]any {
	counts := fmt.Sprintf("Only %s gets %s right, and only %s gets %d.",
		r.Tasks[0].File, plural(r.Comparison.OnlyFirst, "case"), r.Tasks[1].File, r.Comparison.OnlySecond)
	if r.Comparison.Significant {
		return [][]any{{counts}, {"This difference is unlikely to be chance."}}
	}
	return [][]any{{counts}, {"This difference may be chance."}}
}

// scoreRows has a column for each task.
func scoreRows(scores []eval.Score) [][]any {
	rows := [][]any{
		{""}, {"cases"}, {"valid"}, {"correct"}, {"valid but wrong"}, {"repaired"},
		{"attempts"}, {"tokens"}, {"tokens a job"}, {"cost"}, {"per correct"},
	}
	for _, s := range scores {
		cost := "unknown"
		if s.Usage.USD != nil {
			cost = spent(s.Usage.USD, 0)
		}
		share := func(n int) any { return countOf(n, s.Cases) }
		column := []any{
			s.File, s.Cases, share(s.Valid), share(s.Correct), share(s.ValidButWrong),
			share(s.Statuses[repair.Repaired]), s.Attempts, s.Usage.Tokens(), s.TokensPerJob,
			cost, spent(s.USDPerCorrect, s.TokensPerCorrect),
		}
		for i, cell := range column {
			rows[i] = append(rows[i], cell)
		}
	}
	return rows
}

func fieldRows(scores []eval.Score) [][]any {
	rows := [][]any{{"FIELD"}}
	cells := map[string][]any{}
	for i, s := range scores {
		rows[0] = append(rows[0], s.File)
		for _, f := range s.Fields {
			if cells[f.Path] == nil {
				cells[f.Path] = slices.Repeat([]any{"-"}, len(scores))
			}
			cells[f.Path][i] = fmt.Sprintf("%d of %d (%v%%)", f.Correct, f.Labelled, f.AccuracyPercent)
		}
	}
	if len(cells) == 1 && cells[""] != nil {
		return nil // a label's accuracy is the task's
	}
	for _, path := range slices.Sorted(maps.Keys(cells)) {
		rows = append(rows, append([]any{review.Place(path)}, cells[path]...))
	}
	return rows
}

func labelRows(s eval.Score) [][]any {
	rows := [][]any{{"LABEL OF " + s.File, "CASES", "GIVEN", "CORRECT", "PRECISION", "RECALL"}}
	for _, l := range s.Labels {
		rows = append(rows, []any{
			strings.TrimSpace(l.Path + " " + l.Label), l.Cases, l.Given, l.Correct,
			percentOf(l.PrecisionPercent, l.Given), percentOf(l.RecallPercent, l.Cases),
		})
	}
	return rows
}

// percentOf shows a percentage, unless it is of nothing.
func percentOf(percent float64, whole int) string {
	if whole == 0 {
		return "-"
	}
	return fmt.Sprint(percent, "%")
}

func rankingRows(s eval.Score) [][]any {
	row := func(name string, r eval.Ranking) []any {
		if r.AUROC == nil {
			return []any{name, r.Scored, r.Wrong, "-"}
		}
		return []any{name, r.Scored, r.Wrong, *r.AUROC}
	}
	return [][]any{
		{"CONFIDENCE OF " + s.File, "SCORED", "WRONG", "AUROC"},
		row("wholes", s.Confidence.Wholes),
		row("fields", s.Confidence.Fields),
	}
}

func curveRows(title string, curve []eval.TradeOff) [][]any {
	rows := [][]any{{title, "PUBLISHED", "WRONG OF THOSE"}}
	for _, t := range curve {
		published := fmt.Sprintf("%d (%v%%)", t.Published, t.PublishedPercent)
		rows = append(rows, []any{t.Threshold, published, countOf(t.Wrong, t.Published)})
	}
	return rows
}

func missRows(s eval.Score) [][]any {
	rows := [][]any{{"MISSED BY " + s.File, "FIELD", "WHAT"}}
	for _, m := range s.Misses {
		name := m.ID + " (" + m.Place + ")"
		if len(m.Problems) > 0 {
			p := m.Problems[0]
			what := fmt.Sprintf("fallback (%s): %s", m.Reason, p.Message)
			rows = append(rows, []any{name, review.Place(p.Path), what})
		}
		for _, d := range m.Wrong {
			got := jsonvalue.Brief(d.Got)
			if d.Missing {
				got = "nothing"
			}
			rows = append(rows, []any{name, review.Place(d.Path), "want " + jsonvalue.Brief(d.Want) + ", got " + got})
		}
	}
	return rows
}
