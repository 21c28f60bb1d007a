package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/recheck"
	"github.com/emend/emend/internal/review"
	"github.com/emend/emend/internal/store"
	"github.com/emend/emend/repair"
)

func (a *app) getCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "get TASK ID",
		Short: "Print a job's current outcome",
		Long: `Get prints the outcome of a job as JSON, whether it is a result or a fallback.
ID is the job's id, or an outcome's key. A job that has no outcome is an error.

An outcome from an older version of the task has current_task_version. If its value
fails today's checks, it is printed as a fallback, and the exit status is 3.

With --transcript it prints the messages and the reply of each model call, as they
were sent. Review items have them, and results for as long as their task's "keep" says.`,
		Example: `  emend get invoice inv-1042
  emend get invoice inv-1042 | jq .value.total
  emend get invoice inv-1042 --transcript`,
		Args: cobra.ExactArgs(2),
	}
	transcript := cmd.Flags().Bool("transcript", false, "print the messages of each call in place of the outcome")
	return a.deskCommand(cmd, func(ctx context.Context, d *review.Desk, args []string) error {
		return withOutcome(ctx, d.Store, args, func(r *store.Record) error {
			if *transcript {
				return a.printTranscript(ctx, d, r)
			}
			return a.printOutcomeAt(ctx, d.Store, r)
		})
	})
}

// withOutcome runs act on the current outcome of the job that the arguments TASK ID name.
func withOutcome(ctx context.Context, s *store.Store, args []string, act func(*store.Record) error) error {
	r, err := s.Outcomes.Find(ctx, args[0], args[1])
	if errors.Is(err, store.ErrNotFound) {
		const why = "the job was never submitted, or is still queued (see `emend status`)"
		return fmt.Errorf("task %s has no outcome for %.80q: %s", args[0], args[1], why)
	}
	if err == nil {
		err = act(r)
	}
	if errors.Is(err, store.ErrNotKept) || review.Overtaken(err) {
		return fmt.Errorf("%s %.80q: %w", args[0], args[1], err)
	}
	return err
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
	o = o.WithoutFileData()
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
	if o.Status == repair.Fallback || o.HasFiles() { // whose message has its transcript, or the files' data
		return a.printJSON(o)
	}
	return a.printJSON(new(json.RawMessage(body))) // with any key that a later release has added
}
