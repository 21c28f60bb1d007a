package main

import (
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"github.com/emend/emend/internal/review"
	"github.com/emend/emend/repair"
)

// tableItems is how many items a table shows unless asked for more.
const tableItems = 50

func (a *app) reviewList() *cobra.Command {
	var filter itemFilter
	var limit uint32
	cmd := &cobra.Command{
		Use:   "list [TASK]",
		Short: "List the open items, oldest first",
		Example: `  emend review list
  emend review list invoice --path /total --older-than 1d
  emend review list --json | jq -r .id`,
		Args: cobra.MaximumNArgs(1),
	}
	filter.flags(cmd, reasonFilterHelp)
	cmd.Flags().Uint32Var(&limit, "limit", 0,
		"at most `N` items, or 0 for all (default 50 in a table, and all as JSON Lines)")
	return a.deskCommand(cmd, func(ctx context.Context, d *review.Desk, args []string) error {
		f, err := filter.with(args)
		if err != nil {
			return err
		}
		if !a.asJSON && !cmd.Flags().Changed("limit") {
			limit = tableItems
		}
		return a.listItems(ctx, d, f, int(limit))
	})
}

func collectItems(ctx context.Context, d *review.Desk, f review.Filter, limit int) (items []review.Summary, _ error) {
	err := d.List(ctx, f, limit, func(s review.Summary) error {
		s.Problems = []repair.Problem{s.Headline()} // all that a table shows, and there may be many items
		items = append(items, s)
		return nil
	})
	return items, err
}

func (a *app) listItems(ctx context.Context, d *review.Desk, f review.Filter, limit int) error {
	if a.asJSON {
		return d.List(ctx, f, limit, func(s review.Summary) error { return a.printJSON(&s) })
	}
	items, err := collectItems(ctx, d, f, limit+min(limit, 1))
	switch {
	case err != nil:
		return err
	case len(items) == 0:
		a.say("Nothing to review.")
		return nil
	case limit > 0 && len(items) > limit:
		items = items[:limit]
		defer a.say("These are the oldest %d. Pass --limit 0 for all.", limit)
	}
	return a.printTable(itemRows(items))
}

func itemRows(items []review.Summary) [][]any {
	rows := [][]any{{"TASK", "ID", "REASON", "AGE", "PROBLEM"}}
	for _, s := range items {
		id := s.ID
		reason := string(s.Reason)
		problem := s.Headline()
		if s.NeedsID() || len(id) > 64 {
			id = s.Key // which commands take as well
			problem.Message = fmt.Sprintf("id %.24q: %s", s.ID, problem.Message)
		}
		if s.Retrying != nil {
			reason += " (retrying)"
		}
		headline := fmt.Sprintf("%.100s", problem.Describe())
		rows = append(rows, []any{s.Task, id, reason, review.Age(s.Time), headline})
	}
	return rows
}

func (a *app) reviewShow() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "show TASK ID",
		Short: "Show an item: its input, best candidate, problems and attempts",
		Example: `  emend review show invoice inv-1042
  emend review show invoice inv-1042 --json | jq .candidate > corrected.json`,
		Args: cobra.ExactArgs(2),
	}
	return a.deskCommand(cmd, func(ctx context.Context, d *review.Desk, args []string) error {
		return withItem(ctx, d, args, func(it *review.Item) error {
			if a.asJSON {
				it.Outcome = it.WithoutFileData()
				return a.printJSON(it)
			}
			_, err := io.WriteString(a.stdout, printable(describeItem(it)))
			return err
		})
	})
}

// section is text indented under a title, or nothing if there is no text.
func section(title, text string) string {
	if text == "" {
		return ""
	}
	return "\n" + title + "\n  " + strings.ReplaceAll(strings.TrimRight(text, "\n"), "\n", "\n  ") + "\n"
}

func describeItem(it *review.Item) string {
	var b strings.Builder
	why := strings.TrimSuffix(string(it.Reason)+": "+it.Detail, ": ")
	fmt.Fprintf(&b, "%s %q (key %s)\n", it.Task, it.ID, it.Key)
	fmt.Fprintf(&b, "Fell back at %s: %s\n", it.Time.Format(time.RFC3339), oneLine(why))
	if r := it.Retrying; r != nil {
		fmt.Fprintf(&b, "Being retried: %s asked for that at %s\n", oneLine(r.By), r.At.Format(time.RFC3339))
	}
	b.WriteString(section("Input", it.Source()))
	for i, attempt := range it.History {
		title := fmt.Sprintf("Attempt %d: %s, %s", i+1, oneLine(attempt.Model), shortCost(attempt.Usage))
		b.WriteString(section(title, attempt.Reply+"\n"+problemLines("- ", attempt.Problems)))
	}
	candidate := jsontext.Value(it.Candidate).Clone()
	_ = candidate.Indent(jsontext.WithIndent("  ")) // there may be none
	b.WriteString(section("Candidate", string(candidate)))
	b.WriteString(section("Problems", problemLines("", it.Problems)))
	return b.String()
}

func problemLines(bullet string, problems []repair.Problem) string {
	var b strings.Builder
	for _, p := range problems {
		b.WriteString(bullet + oneLine(p.Describe()) + "\n")
	}
	return b.String()
}
