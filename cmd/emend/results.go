package main

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/config"
	"github.com/emend/emend/internal/store"
)

func (a *app) resultsCommand() *cobra.Command {
	var follow bool
	cmd := &cobra.Command{
		Use:   "results [TASK]",
		Short: "Print results as JSON Lines",
		Long: `Results prints the valid results of a task, or of all tasks, oldest first.
Fallbacks are never among them: see "emend review". A job that was done again
has a line for each result, and the last is the current one.`,
		Example: `  emend results invoice > invoices.jsonl
  emend results --follow | jq .value`,
		Args: cobra.MaximumNArgs(1),
	}
	cmd.Flags().BoolVarP(&follow, "follow", "f", false, "go on printing results as they come")
	a.jsonFlag(cmd)
	return a.stateCommand(cmd, func(ctx context.Context, _ *config.Config, s *store.Store, args []string) error {
		task := "*"
		if len(args) > 0 {
			task = args[0]
			if err := wire.ValidTask(task); err != nil {
				return usage(err)
			}
		}
		scan := store.Scan{Subjects: []string{s.Layout.Outcomes(wire.Results, task, "*")}, Follow: follow}
		out := a.dataWriter()
		err := s.Outcomes.Scan(ctx, scan, func(r *store.Record) error {
			body, err := s.Outcomes.Body(ctx, r)
			if err == nil {
				_, err = out.Write(append(body, '\n'))
			}
			return err
		})
		if follow && errors.Is(err, context.Canceled) {
			return nil
		}
		return err
	})
}
