package main

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/emend/emend/internal/config"
	"github.com/emend/emend/internal/store"
)

func (a *app) statusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status [TASK]",
		Short: "Show what is queued, running and in review, and why anything waits",
		Long: `Status shows each task that has a worker, a pause or jobs. QUEUED jobs are in the
stream, and WAITING ones are held by a limit or an outage, or wait for a batch.`,
		Example: "  emend status\n  emend status invoice --json",
		Args:    cobra.MaximumNArgs(1),
	}
	a.jsonFlag(cmd)
	return a.stateCommand(cmd, func(ctx context.Context, _ *config.Config, s *store.Store, args []string) error {
		tasks, err := s.Fleet.Status(ctx)
		if err != nil {
			return err
		}
		tasks = slices.DeleteFunc(tasks, func(t store.TaskStatus) bool { return len(args) > 0 && t.Task != args[0] })
		if a.asJSON {
			return a.printJSON(map[string]any{"tasks": tasks})
		}
		return a.printStatus(tasks)
	})
}

func (a *app) printStatus(tasks []store.TaskStatus) error {
	if len(tasks) == 0 {
		_, err := fmt.Fprintln(a.stdout, "No task has a worker or a job.")
		return err
	}
	rows := [][]any{{"TASK", "QUEUED", "RUNNING", "WAITING", "REVIEW", "WORKERS"}}
	var why string
	for _, t := range tasks {
		rows = append(rows, []any{t.Task, t.Queued, t.Running, t.Waiting, t.Review, t.Workers})
		why += describeBatches(t)
		for _, h := range t.Holds {
			why += "\n" + oneLine(t.Task+": "+h.String())
		}
	}
	err := a.printTable(rows)
	if err == nil && why != "" {
		_, err = fmt.Fprintln(a.stdout, why)
	}
	return err
}
