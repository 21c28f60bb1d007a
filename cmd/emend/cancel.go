package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/emend/emend/internal/config"
	"github.com/emend/emend/internal/store"
)

func (a *app) cancelCommand() *cobra.Command {
	var yes bool
	cmd := &cobra.Command{
		Use:   "cancel TASK",
		Short: "Drop a task's queued jobs",
		Long: `Cancel drops the jobs of a task that have no outcome yet. A call in flight is
finished, and its outcome kept if it is final. The task's batches are cancelled at
the provider. Dropped jobs can be submitted again.`,
		Example: "  emend cancel invoice --yes",
		Args:    taskFirst(cobra.ExactArgs(1)),
	}
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask first")
	return a.stateCommand(cmd, func(ctx context.Context, cfg *config.Config, s *store.Store, args []string) error {
		task := args[0]
		queued, err := s.Queue.Counts(ctx)
		if err != nil {
			return err
		}
		batches, err := s.Batches.List(ctx, task)
		if err != nil {
			return err
		}
		if queued[task] == 0 && len(batches) == 0 {
			a.say("Task %s has no queued jobs.", task)
			return nil
		}
		question := fmt.Sprintf("Drop %s of task %s?", plural(queued[task], "queued job"), task)
		if len(batches) > 0 {
			question += " Its batches are cancelled too."
		}
		if err := a.confirm(yes, question); err != nil {
			return err
		}
		n, err := s.Cleanup.Cancel(ctx, task)
		if err != nil {
			return err
		}
		a.say("Dropped %s of task %s.", plural(n, "job"), task)
		return a.endCancelledBatches(ctx, cfg, s, task)
	})
}
