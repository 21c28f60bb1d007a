package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/emend/emend/budget"
	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/engine"
	"github.com/emend/emend/internal/review"
	"github.com/emend/emend/internal/store"
)

func byFlag(cmd *cobra.Command) func() string {
	by := cmd.Flags().String("by", "", "the `NAME` to record as who decided (default your user name)")
	return func() string { return cmp.Or(*by, engine.UserName()) }
}

func (a *app) reviewApprove() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "approve TASK ID",
		Short: "Publish a corrected value as a job's result",
		Long: `Approve runs the task's checks on a value, and publishes it as the job's result
with the status "approved". A rule or grounding can be overruled with a reason;
the schema and remote validators cannot.`,
		Example: `  emend review approve invoice inv-1042 --value corrected.json
  echo '"neutral"' | emend review approve sentiment 17 --value -
  emend review approve invoice inv-1043 --overrule "the vendor's own sum is wrong"`,
		Args: cobra.ExactArgs(2),
	}
	cmd.Flags().String("value", "", "the `FILE` with the value as JSON, or - for stdin (default the item's candidate)")
	overrule := cmd.Flags().String("overrule", "", "approve although rules or grounding fail, for this `REASON`")
	by := byFlag(cmd)
	return a.deskCommand(cmd, func(ctx context.Context, d *review.Desk, args []string) error {
		value, err := a.readFlagFile(cmd, "value")
		if err != nil {
			return err
		}
		return withItem(ctx, d, args, func(it *review.Item) error {
			o, err := d.Approve(ctx, it, by(), value, *overrule)
			if invalid, ok := errors.AsType[*review.InvalidError](err); ok && invalid.Overrulable {
				err = fmt.Errorf("%w\nIf the value is right all the same, say why with --overrule REASON", err)
			}
			return a.reportDecision(o, err)
		})
	})
}

func (a *app) reportDecision(o *wire.Outcome, err error) error {
	if errors.Is(err, store.ErrDeferred) {
		a.log.Warn().Msg(err.Error())
	} else if err != nil {
		return err
	}
	if a.asJSON {
		return a.printJSON(o.WithoutFileData())
	}
	a.say("%s %.80q is %s.", o.Task, o.ID, o.Status)
	return nil
}

func (a *app) reviewReopen() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "reopen TASK ID",
		Short: "Take a kept result back, and make it a review item",
		Long: `Reopen replaces a result with a review item that has the result's value as its
candidate. It needs the job's input, which an approval has, and any other result
for as long as its task's "keep" says.`,
		Example: `  emend review reopen invoice inv-1042 --reason "the customer disputes the total"
  emend review approve invoice inv-1042 --value corrected.json`,
		Args: cobra.ExactArgs(2),
	}
	reason := cmd.Flags().String("reason", "", "the `TEXT` to record as why")
	by := byFlag(cmd)
	return a.deskCommand(cmd, func(ctx context.Context, d *review.Desk, args []string) error {
		return withOutcome(ctx, d.Store, args, func(r *store.Record) error {
			item, err := d.Reopen(ctx, r, by(), *reason)
			if errors.Is(err, store.ErrNoWorker) {
				a.log.Warn().Msg(err.Error())
			} else if err != nil {
				return err
			}
			if a.asJSON {
				return a.printJSON(item.WithoutFileData())
			}
			a.say("%s %.80q is reopened.", item.Task, item.ID)
			return nil
		})
	})
}

func (a *app) reviewRetry() *cobra.Command {
	var changes review.Changes
	cmd := &cobra.Command{
		Use:   "retry [TASK [ID]]",
		Short: "Send an item's job to the workers again, or all that a filter picks",
		Long: `Retry queues a job again, for the task as it is now. Its item stays open, marked
as being retried, until the new outcome replaces it. A deadline that has passed
is dropped.

A bad_job or an id_conflict becomes a job of its own, under --id and, where the
message must be corrected, from --job. That closes its item.`,
		Example: `  emend review retry invoice inv-1042 --model strong
  emend review retry invoice --reason tokens --tokens 400000 --yes
  emend review retry invoice 5d41402abc4b2a76b9719d911017c592 --id inv-1042-b`,
		Args: cobra.MaximumNArgs(2),
	}
	flags := cmd.Flags()
	flags.StringVar(&changes.Model, "model", "", "use the model `NAME` from the workers' config")
	flags.StringVar(&changes.ID, "id", "", "the new `ID` of a bad_job or an id_conflict")
	flags.String("job", "", "the `FILE` with the corrected message of a bad_job, or - for stdin")
	readBudget := budgetFlags(cmd)
	many := a.bulkFlags(cmd, reasonFilterHelp)
	by := byFlag(cmd)
	return a.deskCommand(cmd, func(ctx context.Context, d *review.Desk, args []string) error {
		job, err := a.readFlagFile(cmd, "job")
		if err != nil {
			return err
		}
		changes.Job = string(job)
		changes.Budget = readBudget()
		warnings, err := d.StaleTasks(ctx, args[:min(len(args), 1)]...)
		if err != nil {
			return err
		}
		for _, warning := range warnings {
			fmt.Fprintf(a.stderr, "Warning: %s.\n", warning)
		}
		if len(args) < 2 {
			if err := d.AllowAll(changes); err != nil {
				return err
			}
			return many.run(ctx, d, args, "Retry", "Queued", func(items []review.Summary) (review.Tally, error) {
				return d.RetryAll(ctx, items, by(), changes)
			})
		}
		return many.one(ctx, d, args, func(it *review.Item) error {
			id, err := d.Retry(ctx, it, by(), changes)
			if err != nil {
				return err
			}
			if a.asJSON {
				return a.printJSON(map[string]string{"task": it.Task, "id": id})
			}
			a.say("%s %.80q is queued, and runs when a worker has the task.", it.Task, id)
			return nil
		})
	})
}

// budgetFlags adds a flag for each key of a budget, and returns what reads those that were given.
func budgetFlags(cmd *cobra.Command) func() budget.Spec {
	var spec budget.Spec
	flags := cmd.Flags()
	attempts := flags.Int("attempts", 0, "allow `N` attempts")
	tokens := flags.Int64("tokens", 0, "allow `N` tokens")
	flags.Func("usd", "allow this `AMOUNT` of dollars", func(text string) error {
		usd, err := budget.ParseUSD(text)
		spec.USD = &usd
		return err
	})
	flags.Func("timeout", "allow this working `TIME`, such as 10m", func(text string) error {
		spec.Timeout = new(budget.Duration)
		return spec.Timeout.UnmarshalText([]byte(text))
	})
	return func() budget.Spec {
		if flags.Changed("attempts") {
			spec.Attempts = attempts
		}
		if flags.Changed("tokens") {
			spec.Tokens = tokens
		}
		return spec
	}
}

func (a *app) reviewDiscard() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "discard [TASK [ID]]",
		Short: "Close an item without a result, or all that a filter picks",
		Long: `Discard closes an item and deletes its input. The job counts as answered, so that
sending it again costs nothing; "submit --again --replace-decisions" has it done anew.`,
		Example: `  emend review discard invoice inv-1042 --reason "not an invoice"
  emend review discard invoice --reason deadline --older-than 7d --note "too late to matter"`,
		Args: cobra.MaximumNArgs(2),
	}
	note := cmd.Flags().String("note", "", "the `TEXT` to record as why")
	many := a.bulkFlags(cmd, "with an ID, the same as --note; without, "+reasonFilterHelp)
	by := byFlag(cmd)
	return a.deskCommand(cmd, func(ctx context.Context, d *review.Desk, args []string) error {
		if len(args) < 2 {
			return many.run(ctx, d, args, "Discard", "Discarded", func(items []review.Summary) (review.Tally, error) {
				return d.DiscardAll(ctx, items, by(), *note)
			})
		}
		*note = cmp.Or(*note, string(many.filter.Reason))
		many.filter.Reason = ""
		return many.one(ctx, d, args, func(it *review.Item) error {
			return a.reportDecision(d.Discard(ctx, it, by(), *note))
		})
	})
}
