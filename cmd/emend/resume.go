package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/emend/emend/internal/config"
	"github.com/emend/emend/internal/store"
)

func (a *app) resumeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "resume [TASK]",
		Short: "Lift a task's pause, and clear the workers' holds",
		Long: `Resume lifts the pause of a task, whether a person or its failure rate set it. With
or without a task, it has every worker try its held models again at once.`,
		Example: "  emend resume invoice\n  emend resume    # after adding credit at the provider",
		Args:    taskFirst(cobra.MaximumNArgs(1)),
	}
	return a.storeCommand(cmd, func(ctx context.Context, _ *config.Config, s *store.Store, args []string) error {
		task := ""
		done := "Holds are cleared."
		if len(args) > 0 {
			task = args[0]
			done = "Task " + task + " is resumed, and holds are cleared."
		}
		if err := s.Fleet.Resume(ctx, task); err != nil {
			return err
		}
		a.say("%s", done)
		return nil
	})
}
