package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/config"
	"github.com/emend/emend/internal/recheck"
	"github.com/emend/emend/internal/store"
)

func (a *app) getCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "get TASK ID",
		Short: "Print a job's current outcome",
		Long: `Get prints the outcome of a job as JSON, whether it is a result or a fallback.
ID is the job's id, or an outcome's key. A job that has no outcome is an error.

An outcome from an older version of the task has current_task_version. If its value
fails today's checks, it is printed as a fallback, and the exit status is 3.`,
		Example: `  emend get invoice inv-1042
  emend get invoice inv-1042 | jq .value.total`,
		Args: cobra.ExactArgs(2),
	}
	a.jsonFlag(cmd)
	return a.stateCommand(cmd, func(ctx context.Context, _ *config.Config, s *store.Store, args []string) error {
		if err := wire.ValidTask(args[0]); err != nil {
			return usage(err)
		}
		r, err := s.Outcomes.Find(ctx, args[0], args[1])
		if errors.Is(err, store.ErrNotFound) {
			const why = "the job was never submitted, or is still queued (see `emend status`)"
			return fmt.Errorf("task %s has no outcome for %.80q: %s", args[0], args[1], why)
		}
		if err != nil {
			return err
		}
		return a.printOutcomeAt(ctx, s, r)
	})
}

func (a *app) printOutcomeAt(ctx context.Context, s *store.Store, r *store.Record) error {
	body, err := s.Outcomes.Body(ctx, r)
	if err != nil {
		return err
	}
	o, err := wire.DecodeOutcome(body)
	if err != nil {
		return err
	}
	finding, err := recheck.NewChecker(s).Check(ctx, o, nil)
	if err != nil {
		return err
	}
	if finding == recheck.Fails {
		recheck.Outdate(o)
		a.say("The value is from an older version of the task, and fails today's checks: submit the job again.")
		return cmp.Or(a.printJSON(o), errLeftForReview)
	}
	if o.CurrentVersion != "" {
		a.say("This is from an older version of the task.")
		return a.printJSON(o)
	}
	return a.printJSON(new(json.RawMessage(body))) // with any key that a later release has added
}
