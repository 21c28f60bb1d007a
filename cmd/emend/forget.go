package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/emend/emend/internal/config"
	"github.com/emend/emend/internal/runstate"
	"github.com/emend/emend/internal/store"
)

func (a *app) forgetCommand() *cobra.Command {
	var yes bool
	cmd := &cobra.Command{
		Use:   "forget TASK ID",
		Short: "Erase all that is stored of one job",
		Long: `Forget erases a job's outcomes, review items, checkpoints, large objects and queued
copies. ID may also be an outcome's key. The id is then free, and submitting it
again is paid for again. A batch that holds the job is cancelled, and its files deleted.

In the folder of a serve or a run nothing of the job is left on the disk. A running
serve restarts its NATS server for that, and its clients reconnect.`,
		Example: "  emend forget invoice inv-1042 --yes",
		Args:    taskFirst(cobra.ExactArgs(2)),
	}
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask first")
	return a.stateCommand(cmd, func(ctx context.Context, cfg *config.Config, s *store.Store, args []string) error {
		task, id := args[0], args[1]
		if err := a.confirm(yes, fmt.Sprintf("Erase all that is stored of job %q of task %s?", id, task)); err != nil {
			return err
		}
		// The copies go first, so that the job can still be found if that fails.
		copies, err := a.forgetCopies(ctx, s, cmd.Flag("state").Value.String(), task, id)
		if err != nil {
			return err
		}
		n, err := s.Cleanup.Forget(ctx, task, id)
		if err != nil {
			return err
		}
		if err := a.endCancelledBatches(ctx, cfg, s, task); err != nil {
			return err
		}
		// The connection is about to be lost, and that is no news.
		s.Conn().SetDisconnectErrHandler(nil)
		s.Conn().SetReconnectHandler(nil)
		// Even with nothing stored, the disk may have a job that has expired, or whose erasing was cut short.
		err = s.Embedded.EraseDeleted(ctx)
		othersServer := errors.Is(err, store.ErrNotEmbedded)
		if err != nil && !othersServer {
			return fmt.Errorf("the job is deleted, but may still be on the disk: %w: run the same command again", err)
		}
		if n == 0 {
			return fmt.Errorf("nothing is stored of job %q of task %s", id, task)
		}
		a.say("Erased %s.", plural(n+copies, "message"))
		if othersServer {
			a.say("Earlier copies stay in this NATS server's files until it deletes or compacts them.")
		}
		return nil
	})
}

// forgetCopies erases what other runs have of a job in the folder dir, which is empty for a broker.
func (a *app) forgetCopies(ctx context.Context, s *store.Store, dir, task, id string) (int, error) {
	if dir == "" {
		return 0, nil
	}
	r, err := s.Outcomes.Find(ctx, task, id)
	if err != nil {
		return 0, store.IgnoreMissing(err)
	}
	return runstate.ForgetCopies(ctx, runstate.Config{Dir: dir, Task: task, Log: a.log}, r.Fingerprint())
}
