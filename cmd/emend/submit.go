package main

import (
	"context"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/spf13/cobra"

	"github.com/emend/emend/client"
	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/batch"
	"github.com/emend/emend/internal/config"
	"github.com/emend/emend/internal/store"
	"github.com/emend/emend/repair"
)

type submission struct {
	*app
	files fileFlags
	plan  batch.Plan
	wait  bool
}

func (a *app) submitCommand() *cobra.Command {
	s := submission{app: a}
	cmd := &cobra.Command{
		Use:   "submit --task NAME [INPUT…]",
		Short: "Queue the records of files for the workers",
		Long: `Submit queues a job for each record of JSON Lines, JSON, CSV or TSV files, for each
text file of a folder or pattern, or for what comes on stdin. It is safe to repeat:
a record that has been answered is not paid for again, unless --again asks for that.`,
		Example: `  emend submit --task invoice invoices.jsonl
  emend submit --task intent --input-column text tickets.csv --wait --output intents.csv
  echo '{"id":"inv-1","input":"…"}' | emend submit --task invoice --again --wait`,
		PreRunE: func(*cobra.Command, []string) error {
			if !s.wait && s.files.format+s.files.output != "" {
				return usagef("--format and --output are for the outcomes, which need --wait")
			}
			return usage(wire.ValidTask(s.plan.Task))
		},
	}
	cmd.Flags().StringVar(&s.plan.Task, "task", "", "the task's `NAME`")
	cmd.Flags().BoolVar(&s.wait, "wait", false, "wait, and print each record's outcome in input order")
	cmd.Flags().BoolVar(&s.plan.Again, "again", false, "have the records that were answered already done anew")
	_ = cmd.MarkFlagRequired("task") // the flag exists
	s.files.addInput(cmd)
	s.files.addOutput(cmd)
	a.jsonFlag(cmd)
	return a.storeCommand(cmd, s.run)
}

func (s *submission) run(ctx context.Context, cfg *config.Config, st *store.Store, paths []string) error {
	if err := s.files.spare(cfg.Path); err != nil {
		return err
	}
	in, err := s.files.open(ctx, s.app, paths)
	if err != nil {
		return err
	}
	defer in.Close()
	c, err := client.New(ctx, st.Conn(), st.Layout)
	if err != nil {
		return err
	}
	s.warnIfUnknown(ctx, st)
	if s.wait {
		return s.await(ctx, c, in)
	}
	var tally batch.Tally
	err = batch.Submit(ctx, c, s.plan, in.Records(), func(row *batch.Row) error {
		tally.Add(row)
		s.reportBad(&tally, row)
		return nil
	})
	if err != nil {
		s.say("Stopped after %d of %s. The same command sends the rest.", tally.Rows, plural(in.Rows, "row"))
		return err
	}
	if err := s.report(&tally); err != nil || tally.Bad == 0 {
		return err
	}
	return fmt.Errorf("%s could not be queued: mend the file, and submit it again", plural(tally.Bad, "bad row"))
}

// warnIfUnknown says nothing when it cannot tell, as with a producer's rights.
func (s *submission) warnIfUnknown(ctx context.Context, st *store.Store) {
	ctx, refused := context.WithCancel(ctx)
	defer refused()
	nc := st.Conn()
	defer nc.SetErrorHandler(nc.ErrorHandler())
	nc.SetErrorHandler(func(*nats.Conn, *nats.Subscription, error) { refused() }) // a request that is not permitted gets no answer
	if known, err := st.Fleet.HasWorker(ctx, s.plan.Task); err == nil && !known {
		s.say("No running worker knows the task %s: its jobs wait until one does. If the name is wrong, `emend cancel %[1]s` drops them.", s.plan.Task)
	}
}

func (s *submission) await(ctx context.Context, c *client.Client, in *batch.Input) error {
	began := time.Now()
	tally, err := s.files.writeRows(s.app, in, in.Rows, nil, func(each func(*batch.Row) error) error {
		return batch.Run(ctx, c, s.plan, in.Records(), each)
	})
	if err != nil {
		s.say("Stopped after %d of %s. Jobs that are queued stay so; the same command sends any others and waits again.", tally.Rows, plural(in.Rows, "row"))
		return err
	}
	err = s.summarise(&tally, time.Since(began))
	if tally.Statuses[repair.Fallback] > 0 {
		s.say("See the fallbacks with `emend review list %s`.", s.plan.Task)
	}
	return err
}

func (s *submission) report(t *batch.Tally) error {
	n := t.Standings
	queued, answered := n[client.Queued]+n[client.Redone]+n[client.Conflicting], n[client.Answered]+n[client.Redone]
	if s.asJSON {
		return s.printJSON(struct {
			Rows      int `json:"rows"`
			Queued    int `json:"queued"`
			Answered  int `json:"already_answered"`
			Repeated  int `json:"already_queued"`
			Conflicts int `json:"id_conflicts"`
			Bad       int `json:"bad_rows"`
		}{t.Rows, queued, answered, n[client.Repeated], n[client.Conflicting], t.Bad})
	}
	line := fmt.Sprintf("Queued %s for %s; %d answered already", plural(queued, "job"), s.plan.Task, answered)
	if n[client.Redone] > 0 {
		line += ", to be done anew"
	}
	if n[client.Repeated] > 0 {
		line += fmt.Sprintf("; %d in the queue already", n[client.Repeated])
	}
	s.say("%s.", line)
	if n[client.Conflicting] > 0 {
		s.say("%s will go to review as id_conflict: the id has been answered for another input.", plural(n[client.Conflicting], "job"))
	}
	return nil
}
