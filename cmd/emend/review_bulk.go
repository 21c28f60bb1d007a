package main

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"github.com/emend/emend/internal/review"
)

// previewItems is how many items a preview names.
const previewItems = 5

// bulkDecision is the flags of a decision that can apply to all that a filter picks.
type bulkDecision struct {
	*app
	filter           itemFilter
	all, yes, dryRun bool
}

func (a *app) bulkFlags(cmd *cobra.Command, reasonHelp string) *bulkDecision {
	b := &bulkDecision{app: a}
	b.filter.flags(cmd, reasonHelp)
	cmd.Flags().BoolVar(&b.all, "all", false, "every item of every task, unless a filter narrows that")
	cmd.Flags().BoolVarP(&b.yes, "yes", "y", false, "do not ask before deciding many")
	cmd.Flags().BoolVar(&b.dryRun, "dry-run", false, "only list the items that the filter picks")
	return b
}

// one is [withItem], unless flags that are for many items would be ignored.
func (b *bulkDecision) one(ctx context.Context, d *review.Desk, args []string, act func(*review.Item) error) error {
	if b.filter.Filter != (review.Filter{}) || b.all || b.dryRun {
		return usagef("name one item by TASK ID, or many by a filter, but not both")
	}
	return withItem(ctx, d, args, act)
}

// run shows what the filter picks, asks, and then decides just those items.
func (b *bulkDecision) run(
	ctx context.Context, d *review.Desk, args []string, verb, done string,
	decide func([]review.Summary) (review.Tally, error),
) error {
	f, err := b.filter.with(args)
	if err != nil {
		return err
	}
	if f == (review.Filter{}) && !b.all {
		return usagef("name an item by TASK ID, or many by a task, a filter or --all")
	}
	if b.dryRun {
		return b.listItems(ctx, d, f, 0)
	}
	items, err := collectItems(ctx, d, f, 0)
	if err != nil {
		return err
	}
	if len(items) > 0 {
		b.preview(items)
		if err := b.confirm(b.yes, fmt.Sprintf("%s %s?", verb, plural(len(items), "item"))); err != nil {
			return err
		}
	}
	tally, err := decide(items)
	fmt.Fprintf(b.stderr, "%s %s.\n", done, plural(tally.Done, "item"))
	if tally.Skipped > 0 {
		fmt.Fprintf(b.stderr, "Skipped %d that had been decided or retried already.\n", tally.Skipped)
	}
	if tally.Refused > 0 {
		fmt.Fprintf(b.stderr, "Left %d to be taken one by one. One was refused because %s.\n", tally.Refused, tally.Why)
	}
	if err == nil && b.asJSON {
		err = b.printJSON(tally)
	}
	switch {
	case err != nil || tally.Refused == 0:
		return err
	case tally.Done == 0:
		return usagef("nothing was done")
	}
	return errLeftForReview
}

func (b *bulkDecision) preview(items []review.Summary) {
	groups := map[string][]string{}
	for _, s := range items {
		name := fmt.Sprintf("%s, %s", s.Task, oneLine(string(s.Reason)))
		groups[name] = append(groups[name], s.ID)
	}
	for _, name := range slices.Sorted(maps.Keys(groups)) {
		ids := groups[name]
		shown := ids[:min(len(ids), previewItems)]
		fmt.Fprintf(b.stderr, "%s: %s, starting with %.40q\n", name, plural(len(ids), "item"), shown)
	}
}
