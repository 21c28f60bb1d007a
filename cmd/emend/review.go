package main

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/config"
	"github.com/emend/emend/internal/review"
	"github.com/emend/emend/internal/store"
	"github.com/emend/emend/repair/task"
)

func (a *app) reviewCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "review",
		Short: "List the jobs that fell back, and approve, retry or discard them",
		Long: `Review works on the queue of fallbacks, as the review page does. ID is a job's
id or an item's key. Of two decisions on one item the first wins, and the second
fails with the name of whoever made the first.`,
		Example: `  emend review list invoice --reason attempts
  emend review show invoice inv-1042
  emend review approve invoice inv-1042 --value corrected.json
  emend review retry invoice --reason tokens --tokens 400000`,
		Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			return usagef("review needs one of list, show, approve, retry, discard, reopen and export")
		},
	}
	cmd.AddCommand(a.reviewList(), a.reviewShow(), a.reviewApprove(),
		a.reviewRetry(), a.reviewDiscard(), a.reviewReopen(), a.reviewExport())
	return cmd
}

// deskCommand completes a command that works on the review queue.
func (a *app) deskCommand(
	cmd *cobra.Command, run func(ctx context.Context, d *review.Desk, args []string) error,
) *cobra.Command {
	a.jsonFlag(cmd)
	return a.stateCommand(cmd, func(ctx context.Context, cfg *config.Config, s *store.Store, args []string) error {
		if len(args) > 0 {
			if err := wire.ValidTask(args[0]); err != nil {
				return usage(err)
			}
		}
		tasks := sync.OnceValues(func() ([]*task.Task, error) {
			files, err := cfg.TaskFiles()
			if err != nil {
				return nil, usage(err)
			}
			tasks, err := config.LoadTasks(files, review.Env(s))
			return tasks, usage(err)
		})
		desk := review.NewDesk(s, review.Config{
			Tasks: tasks, Models: cfg.ModelNames, Model: cfg.Describe, Ceiling: cfg.Ceiling(),
		})
		err := run(ctx, desk, args)
		if errors.Is(err, review.ErrRefused) {
			return usage(err)
		}
		return err
	})
}

// withItem runs act on the item that the arguments TASK ID name.
func withItem(ctx context.Context, d *review.Desk, args []string, act func(*review.Item) error) error {
	it, err := d.Find(ctx, args[0], args[1])
	if err == nil {
		err = act(it)
	}
	if review.Overtaken(err) {
		return fmt.Errorf("%s %.80q: %w", args[0], args[1], err)
	}
	return err
}

func ageFlag(to *time.Duration) func(string) error {
	return func(text string) (err error) {
		*to, err = review.ParseAge(text)
		return err
	}
}

// itemFilter is the flags that pick items.
type itemFilter struct{ review.Filter }

func (f *itemFilter) flags(cmd *cobra.Command, reasonHelp string) {
	flags := cmd.Flags()
	flags.StringVar(&f.Task, "task", "",
		"only the items of the task with this `NAME` or file, which may also be the first argument")
	flags.StringVar((*string)(&f.Reason), "reason", "", reasonHelp)
	flags.StringVar(&f.Path, "path", "",
		"only items with a problem at or under this `POINTER`, such as '/lines/*/amount'")
	flags.Func("older-than", "only items older than `AGE`, such as 12h or 7d", ageFlag(&f.OlderThan))
	flags.Func("newer-than", "only items newer than `AGE`", ageFlag(&f.NewerThan))
}

const reasonFilterHelp = "only items that fell back for this `REASON`, such as attempts, tokens or flagged"

// with returns the filter, given the arguments [TASK].
func (f *itemFilter) with(args []string) (review.Filter, error) {
	filter := f.Filter
	name, err := taskName(f.Task)
	if err != nil {
		return filter, err
	}
	filter.Task = name
	if len(args) > 0 && name != "" && name != args[0] {
		return filter, usagef("two tasks are named: %s and %s", args[0], name)
	}
	if len(args) > 0 {
		filter.Task = args[0]
	}
	return filter, filter.Validate()
}

func (a *app) reviewExport() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "export TASK",
		Short: "Write a task's approvals as cases for `emend eval`",
		Long:  `Export writes a line {"id", "input", "truth"} for each job that a reviewer has approved.`,
		Example: `  emend review export invoice > cases.jsonl
  emend eval --task invoice.yaml cases.jsonl`,
		Args: cobra.ExactArgs(1),
	}
	return a.deskCommand(cmd, func(ctx context.Context, d *review.Desk, args []string) error {
		var n int
		err := d.Export(ctx, args[0], func(c review.Case) error {
			n++
			return a.printJSON(&c)
		})
		if err == nil {
			a.say("Exported %s.", plural(n, "case"))
		}
		return err
	})
}
