package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go"
	"github.com/spf13/cobra"

	"github.com/emend/emend/client"
	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/config"
	"github.com/emend/emend/internal/engine"
	"github.com/emend/emend/internal/jobfile"
	"github.com/emend/emend/internal/store"
	"github.com/emend/emend/repair"
	"github.com/emend/emend/repair/task"
)

type submission struct {
	*app
	files fileFlags
	plan  jobfile.Plan
	wait  bool

	// task is the name or the file that was given.
	task string
}

func (a *app) submitCommand() *cobra.Command {
	s := submission{app: a}
	cmd := &cobra.Command{
		Use:   "submit --task NAME [INPUT…]",
		Short: "Queue the records of files for the workers",
		Long: `Submit queues a job for each record of JSON Lines, JSON, CSV, TSV or Excel files, for each
document of a folder or pattern, or for what comes on stdin. It is safe to repeat:
a record that has been answered is not paid for again, unless --again asks for that
or its value fails the task's checks as they are now. A reviewer's decision stands
unless --replace-decisions asks; one that fails those checks goes back to review.`,
		Example: `  emend submit --task invoice invoices.jsonl
  emend submit --task intent --input-column text tickets.csv --wait --output intents.csv
  echo '{"id":"inv-1","input":"…"}' | emend submit --task invoice --again --wait`,
		PreRunE: func(cmd *cobra.Command, _ []string) (err error) {
			for _, flag := range []string{"format", "output", "explode", "no-input"} {
				if !s.wait && cmd.Flags().Changed(flag) {
					return usagef("--%s is for the outcomes, which need --wait", flag)
				}
			}
			if s.plan.ReplaceDecisions && !s.plan.Again {
				return usagef("--replace-decisions needs --again")
			}
			s.plan.Task, err = taskName(s.task)
			return cmp.Or(err, usage(wire.ValidTask(s.plan.Task)))
		},
	}
	cmd.Flags().StringVar(&s.task, "task", "", "the task's `NAME`, or its file")
	cmd.Flags().BoolVar(&s.wait, "wait", false, "wait, and print each record's outcome in input order")
	cmd.Flags().BoolVar(&s.plan.Again, "again", false, "have the records that were answered already done anew")
	cmd.Flags().BoolVar(&s.plan.ReplaceDecisions, "replace-decisions", false,
		"with --again, have those done anew too that a reviewer has decided")
	_ = cmd.MarkFlagRequired("task") // the flag exists
	s.files.addInput(cmd)
	s.files.addOutput(cmd)
	a.jsonFlag(cmd)
	return a.storeCommand(cmd, s.run)
}

func (s *submission) run(ctx context.Context, cfg *config.Config, st *store.Store, paths []string) error {
	if err := s.files.spare(cfg.Path, s.task); err != nil {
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
	s.warnIfUnknown(ctx, st, s.plan.Task)
	if s.wait {
		s.findShape(ctx, cfg, st)
		if err := s.files.layout.Check(in, in.Rows); err != nil {
			return usage(err)
		}
		return s.await(ctx, st, c, in)
	}
	var tally jobfile.Tally
	err = jobfile.Submit(ctx, c, s.plan, in.Records(), func(row *jobfile.Row) error {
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
func (a *app) warnIfUnknown(ctx context.Context, st *store.Store, name string) {
	ctx, refused := context.WithCancel(ctx)
	defer refused()
	nc := st.Conn()
	defer nc.SetErrorHandler(nc.ErrorHandler())
	// A request that is not permitted gets no answer.
	nc.SetErrorHandler(func(*nats.Conn, *nats.Subscription, error) { refused() })
	if known, err := st.Fleet.HasWorker(ctx, name); err == nil && !known {
		a.say("No running worker knows the task %s: its jobs wait until one does. "+
			"If the name is wrong, `emend cancel %[1]s` drops them.", name)
	}
}

// tellHolds says why a task's jobs wait, until stop is called.
func (a *app) tellHolds(ctx context.Context, st *store.Store, task string) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var telling sync.WaitGroup
	telling.Go(func() { engine.TellHolds(ctx, st, task, a.say) })
	return func() {
		cancel()
		telling.Wait()
	}
}

// findShape gives a table the columns that `run` would: by the task's file if that is at hand, or else by
// the definition that its workers share. If none has yet, one will have by the time of the first outcome.
func (s *submission) findShape(ctx context.Context, cfg *config.Config, st *store.Store) {
	layout := &s.files.layout
	if !layout.Format.IsTable() {
		return
	}
	if file, err := taskFile(cfg, s.task); err == nil {
		if d, err := task.Read(file); err == nil {
			layout.Shape = jobfile.ShapeOf(d)
			return
		}
	}
	shape, err := sharedShape(ctx, st, s.plan.Task)
	layout.Shape = shape
	if errors.Is(err, store.ErrNotFound) {
		layout.LateShape = func() jobfile.Shape {
			shape, _ := sharedShape(ctx, st, s.plan.Task) // without it, the value is in one column
			return shape
		}
	}
}

func sharedShape(ctx context.Context, st *store.Store, name string) (jobfile.Shape, error) {
	shared, err := st.Definition(ctx, name)
	if err != nil || shared.InGo {
		return jobfile.Shape{}, err
	}
	var d task.Definition
	err = json.Unmarshal(shared.JSON, &d)
	return jobfile.ShapeOf(&d), err
}

func (s *submission) await(ctx context.Context, st *store.Store, c *client.Client, in *jobfile.Input) error {
	began := time.Now()
	var versions versionTally
	tally, err := s.files.writeRows(s.app, in.Rows, func(each func(*jobfile.Row) error) error {
		stop := s.tellHolds(ctx, st, s.plan.Task)
		defer stop()
		return jobfile.Run(ctx, c, s.plan, in.Records(), func(row *jobfile.Row) error {
			versions.add(row.Outcome)
			return each(row)
		})
	})
	if err != nil {
		s.say("Stopped after %d of %s. Jobs that are queued stay so; "+
			"the same command sends any others and waits again.",
			tally.Rows, plural(in.Rows, "row"))
		return err
	}
	err = s.summarize(&tally, time.Since(began))
	s.reportVersions(&tally, versions)
	if tally.Statuses[repair.Fallback] > versions.failing {
		s.say("See the fallbacks with `emend review list %s`.", s.plan.Task)
	}
	return err
}
