package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/config"
	"github.com/emend/emend/internal/store"
)

func (a *app) getCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "get TASK ID",
		Short: "Print a job's current outcome",
		Long: `Get prints the outcome of a job as JSON, whether it is a result or a fallback.
ID is the job's id, or an outcome's key. A job that has no outcome is an error.`,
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
			return fmt.Errorf("task %s has no outcome for %.80q: the job was never submitted, or is still queued (see `emend status`)", args[0], args[1])
		} else if err != nil {
			return err
		}
		body, err := s.Outcomes.Body(ctx, r)
		if err != nil {
			return err
		}
		return a.printJSON(new(json.RawMessage(body)))
	})
}
