package main

import (
	"context"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/config"
	"github.com/emend/emend/internal/store"
)

func (a *app) pauseCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "pause TASK",
		Short: "Stop work on a task, on every worker",
		Long: `Pause has all workers finish their calls in flight for a task and start no others.
Its jobs stay queued, and new ones are still taken. The pause outlives restarts.`,
		Example: "  emend pause invoice",
		Args:    taskFirst(cobra.ExactArgs(1)),
	}
	return a.storeCommand(cmd, func(ctx context.Context, _ *config.Config, s *store.Store, args []string) error {
		task := args[0]
		known, err := s.Fleet.Status(ctx)
		if err != nil {
			return err
		}
		cure := "`emend resume " + task + "` releases it"
		hold := store.Hold{Cause: "paused", Cure: cure, Since: time.Now(), Lasting: true}
		if err := s.Fleet.Pause(ctx, task, store.Pause{Hold: hold}); err != nil {
			return err
		}
		a.say("Task %s is paused.", task)
		isKnown := slices.ContainsFunc(known, func(t store.TaskStatus) bool { return t.Task == task })
		if !isKnown && task != wire.InlineTask {
			a.say("It has no worker and no jobs: `emend status` lists the tasks that do.")
		}
		return nil
	})
}
