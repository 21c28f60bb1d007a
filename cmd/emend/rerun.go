package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/emend/emend/internal/config"
	"github.com/emend/emend/internal/review"
	"github.com/emend/emend/internal/store"
)

// rerunReport is what `rerun --json` prints.
type rerunReport struct {
	Task string `json:"task"`
	review.RerunTally

	// Fields counts the jobs that changed in each field.
	Fields  map[string]int  `json:"fields"`
	Changes []review.Change `json:"changes"`
}

func (a *app) rerunCommand() *cobra.Command {
	var rerun review.Rerun
	cmd := &cobra.Command{
		Use:   "rerun TASK",
		Short: "Have a task's kept jobs done anew, and say what changed",
		Long: `Rerun sends a task's kept results and its review items to the workers again, for
the task as it is now. It waits, and lists the jobs and fields that changed. Each
job is paid for again, and its new outcome replaces the old one.

Results are kept only if the task has "keep". Reviewers' decisions stand: an approved
value is checked again with no call, and goes back to review only if it fails.`,
		Example: `  emend rerun invoice --since 7d --dry-run
  emend rerun invoice --since 7d --model strong
  emend rerun invoice --json | jq -r '.changes[].id'`,
		Args: taskFirst(cobra.ExactArgs(1)),
	}
	flags := cmd.Flags()
	flags.Func("since", "only jobs answered in the last `AGE`, such as 12h or 7d", ageFlag(&rerun.Since))
	flags.StringVar(&rerun.Model, "model", "", "use the model `NAME` from the workers' config, this once")
	flags.BoolVar(&rerun.DryRun, "dry-run", false, "only count the jobs")
	a.jsonFlag(cmd)
	return a.storeCommand(cmd, func(ctx context.Context, cfg *config.Config, s *store.Store, args []string) error {
		rerun.Task = args[0]
		return a.rerun(ctx, review.NewDesk(s, review.Config{Models: cfg.ModelNames, Ceiling: cfg.Ceiling()}), rerun)
	})
}

func (a *app) rerun(ctx context.Context, d *review.Desk, rerun review.Rerun) (err error) {
	report := &rerunReport{Task: rerun.Task, Fields: map[string]int{}}
	rerun.Changed = func(c review.Change) error {
		report.countFields(c)
		if a.asJSON {
			report.Changes = append(report.Changes, c)
			return nil
		}
		return a.printChange(c)
	}

	if !rerun.DryRun {
		a.warnIfUnknown(ctx, d.Store, rerun.Task)
	}
	stop := a.tellHolds(ctx, d.Store, rerun.Task)
	report.RerunTally, err = d.Rerun(ctx, rerun)
	stop()

	switch {
	case errors.Is(err, review.ErrRefused):
		return usage(err)
	case errors.Is(err, store.ErrNotKept):
		return nothingToRerun(rerun, report.NotKept)
	case err != nil && report.Jobs > 0:
		a.say("Stopped with %s sent. Those that are queued are still done.", plural(report.Jobs, "job"))
	}
	if err == nil {
		err = a.printRerun(report, rerun.DryRun)
	}
	if err == nil && report.InReview > 0 {
		return errLeftForReview
	}
	return err
}

func nothingToRerun(rerun review.Rerun, notKept int) error {
	period := ""
	if rerun.Since > 0 {
		period = " in that time"
	}
	if notKept == 0 {
		return fmt.Errorf("nothing is kept of task %s: it has answered no job%s", rerun.Task, period)
	}
	return fmt.Errorf("nothing is kept of the %s of task %s%s: the task had no `keep`, or that time has run out",
		plural(notKept, "result"), rerun.Task, period)
}

func (r *rerunReport) countFields(c review.Change) {
	fields := map[string]bool{}
	for _, f := range c.Fields {
		fields[f.Field()] = true
	}
	for field := range fields {
		r.Fields[field]++
	}
}
