package main

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/emend/emend/internal/config"
	"github.com/emend/emend/internal/review"
	"github.com/emend/emend/internal/stats"
	"github.com/emend/emend/internal/store"
)

func (a *app) statsCommand() *cobra.Command {
	var q stats.Query
	var alone bool
	cmd := &cobra.Command{
		Use:   "stats [TASK]",
		Short: "Report rates and cost, and advise on what to change",
		Long: `Stats reads the stored outcomes, and says how jobs ended, what each attempt and
model gained and cost, and where replies fail most. It gives advice where the
sample is large enough to be sure. A fallback stays counted after its review.`,
		Example: `  emend stats
  emend stats invoice --since 7d --by version,day
  emend stats --state run-state --json`,
		Args: taskFirst(cobra.MaximumNArgs(1)),
	}
	flags := cmd.Flags()
	flags.Func("since", "count from this `TIME`: an age such as 24h or 7d, a date, or RFC 3339",
		momentFlag(&q.Since))
	flags.Func("until", "count up to, and not including, this `TIME`", momentFlag(&q.Until))
	flags.StringVar(&q.Version, "task-version", "", "count only this `VERSION` of the task")
	flags.StringVar(&q.Model, "model", "", "count only jobs that began on the model with this `NAME`")
	flags.BoolVar(&alone, "alone", false, "leave out the tasks that TASK starts")
	flags.Func("by", "group by a `LIST` of task, version, model and one of hour, day, week, month "+
		"(default task; for one task, version)", q.GroupBy)
	_ = flags.SetAnnotation("by", repeatable, nil) // the flag exists
	a.jsonFlag(cmd)
	return a.stateCommand(cmd, func(ctx context.Context, _ *config.Config, s *store.Store, args []string) error {
		if !q.Until.IsZero() && !q.Since.Before(q.Until) {
			return usagef("--since must be before --until")
		}
		usual := stats.ByTask
		if len(args) > 0 {
			q.Task = args[0]
			usual = stats.ByVersion
		}
		if q.Task != "" && q.Version == "" && !alone {
			then, err := s.Chains.After(ctx, q.Task)
			if err != nil {
				return err
			}
			q.Then = then
		}
		if len(q.Then) > 0 {
			usual = stats.ByTask
		}
		if q.By == nil {
			q.By = []stats.Dimension{usual}
		}
		report, err := stats.Read(ctx, s, q)
		if err != nil {
			return err
		}
		if report.Unreadable > 0 {
			a.log.Warn().Int64("messages", report.Unreadable).
				Msg("left out messages that are no outcome, or that a later emend wrote")
		}
		if a.asJSON {
			return a.printJSON(report)
		}
		return a.printStats(report)
	})
}

func momentFlag(moment *time.Time) func(string) error {
	return func(text string) error {
		if age, err := review.ParseAge(text); err == nil && age > 0 {
			*moment = time.Now().Add(-age)
			return nil
		}
		for _, layout := range []string{time.DateOnly, time.RFC3339} {
			if at, err := time.Parse(layout, text); err == nil {
				*moment = at
				return nil
			}
		}
		return errors.New("want an age such as 24h or 7d, a date such as 2031-05-04, " +
			"or a time such as 2031-05-04T10:00:00Z")
	}
}
