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
text file of a folder or pattern, or for what comes on stdin. It is safe to repeat:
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
		var telling sync.WaitGroup
		defer telling.Wait()
		waiting, stop := context.WithCancel(ctx)
		defer stop()
		telling.Go(func() { engine.TellHolds(waiting, st, s.plan.Task, s.say) })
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
	err = s.summarise(&tally, time.Since(began))
	s.reportVersions(&tally, versions)
	if tally.Statuses[repair.Fallback] > versions.failing {
		s.say("See the fallbacks with `emend review list %s`.", s.plan.Task)
	}
	return err
}

// versionTally counts what a change of the task has meant for a batch's outcomes.
type versionTally struct {
	// older counts outcomes from another version of the task, and failing those whose value was withheld for it.
	older, failing int

	// kept counts the reviewers' decisions that were checked again and stand, and reopened those that do not.
	kept, reopened int
}

func (v *versionTally) add(o *wire.Outcome) {
	outdated := o.Reason == wire.ReasonOutdated
	switch {
	case o.Rechecked && outdated:
		v.reopened++
	case o.CurrentVersion != "" && outdated:
		v.failing++
	case o.CurrentVersion != "":
		v.older++
	case o.Rechecked && o.Decided():
		v.kept++
	}
}

func (s *submission) reportVersions(t *jobfile.Tally, v versionTally) {
	if n := t.Standings[client.Redone]; n > 0 && !s.plan.Again {
		s.say("Done anew, since the stored value fails the task's checks as they are now: %s.", plural(n, "row"))
	}
	if v.older > 0 {
		s.say("From an older version of the task, and marked with current_task_version: %s. "+
			"--again has them done anew.",
			plural(v.older, "row"))
	}
	if v.failing > 0 {
		s.say("Answered under an older version of the task, with a value that fails today's checks: %s. Submit again.",
			plural(v.failing, "row"))
	}
	if v.kept > 0 {
		s.say("Kept, as a reviewer approved them: %s. --again --replace-decisions asks the model.",
			plural(v.kept, "row"))
	}
	if v.reopened > 0 {
		s.say("In review again, since the approved value fails today's checks: %s.", plural(v.reopened, "row"))
	}
}

func (s *submission) report(t *jobfile.Tally) error {
	n := t.Standings
	requeued := n[client.Redone] + n[client.Rechecked]
	queued := n[client.Queued] + n[client.Conflicting] + requeued
	answered := n[client.Answered] + requeued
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
		line += fmt.Sprintf(", %d to be done anew", n[client.Redone])
	}
	if n[client.Rechecked] > 0 {
		line += fmt.Sprintf(", %d to be checked again", n[client.Rechecked])
	}
	if n[client.Repeated] > 0 {
		line += fmt.Sprintf("; %d in the queue already", n[client.Repeated])
	}
	s.say("%s.", line)
	if n[client.Conflicting] > 0 {
		s.say("%s will go to review as id_conflict: the id has been answered for another input.",
			plural(n[client.Conflicting], "job"))
	}
	return nil
}
