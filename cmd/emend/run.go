package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/emend/emend/internal/engine"
	"github.com/emend/emend/internal/jobfile"
	"github.com/emend/emend/internal/runstate"
)

// fileRun is one `emend run`.
type fileRun struct {
	*app
	files           fileFlags
	limits          limitFlags
	redo            runstate.Options
	taskFile, state string
	sample          int
	forecast        bool

	engine *engine.Solo
	input  *jobfile.Input
}

func (a *app) runCommand() *cobra.Command {
	r := fileRun{app: a}
	cmd := &cobra.Command{
		Use:   "run --task FILE [INPUT…]",
		Short: "Run a task on files, with no broker",
		Long: fmt.Sprintf(`Run gives one outcome for each record, in input order. It reads JSON Lines, JSON,
CSV, TSV and Excel files, or stdin. A folder or a pattern gives a record for each
document, such as a PDF, a scan, a mail or a text file.

Answers are saved by their input, so another run pays only for new rows, or for a
changed task or model. Reviewers' decisions stand even then. Without --state, the
answers are kept in your cache folder for %d days. Documents are kept only for review,
or if the task has keep.`, runstate.KeepDays),
		Example: `  emend run --task invoice.yaml --model gpt-4o-mini invoices.jsonl > results.jsonl
  emend run --task intent.yaml --input-column text tickets.csv --output intents.csv
  emend run --task invoice scans/ --explode /lines --no-input --output lines.xlsx
  emend run --task invoice.yaml scans/ --sample 20
  emend run --task invoice.yaml scans/ --state invoices.state --max-usd 5`,
		RunE: func(cmd *cobra.Command, paths []string) error {
			if err := r.limits.check(cmd.Flags(), r.sample); err != nil {
				return err
			}
			return r.run(cmd.Context(), paths)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&r.taskFile, "task", "", "the task's `FILE`, or its name in the config")
	flags.StringVar(&r.state, "state", "", "keep the state in `DIR`, for later runs and for review")
	flags.BoolVar(&r.redo.Fresh, "fresh", false, "ignore saved answers and ask again; reviewers' decisions stand")
	flags.BoolVar(&r.redo.ReplaceDecisions, "replace-decisions", false,
		"let the model's answers replace what reviewers have approved or discarded")
	r.limits.add(flags)
	flags.BoolVar(&r.forecast, "forecast", false, forecastHelp)
	flags.IntVar(&r.sample, "sample", 0, "run only `N` records, spread over the input, and project the cost of all")
	_ = cmd.MarkFlagRequired("task") // the flag exists
	cmd.MarkFlagsMutuallyExclusive("forecast", "sample")
	r.files.addInput(cmd)
	r.files.addOutput(cmd)
	a.modelFlag(cmd)
	a.checksFlag(cmd)
	a.jsonFlag(cmd)
	return cmd
}

// run finds all that is wrong with the config, the task and the input before it makes a call.
func (r *fileRun) run(ctx context.Context, paths []string) error {
	cfg, err := r.config()
	if err != nil {
		return err
	}
	r.taskFile, err = taskFile(cfg, r.taskFile)
	if err != nil {
		return err
	}
	if err := r.limits.apply(cfg); err != nil {
		return err
	}
	if cfg.UsesBatches() && r.limits.hasCap() && !r.forecast {
		r.say("Each batch takes only the calls whose longest replies the cap covers, and the rest wait for the next. " +
			"A lower max_output_tokens in the task puts more in each.")
	}
	options := r.engineOptions()
	options.Total = r.limits.total
	options.NoCalls = r.forecast
	r.engine, err = engine.NewSolo(cfg, r.taskFile, options)
	if err != nil {
		return err
	}
	defer r.engine.Close()
	if err := r.engine.Follow(); err != nil {
		return err
	}
	if err := r.files.spare(append(r.taskFiles(), cfg.Path)...); err != nil {
		return err
	}
	r.input, err = r.files.open(ctx, r.app, paths, r.state)
	if err != nil {
		return err
	}
	defer r.input.Close()
	r.files.layout.Shape = jobfile.ShapeOf(&r.engine.Task.Definition)
	for _, t := range r.engine.Next {
		next := jobfile.NextShape{Task: t.Name, Shape: jobfile.ShapeOf(&t.Definition)}
		r.files.layout.Next = append(r.files.layout.Next, next)
	}
	if err := r.files.layout.Check(r.input, r.rows()); err != nil {
		return usage(err)
	}
	if r.forecast {
		return r.foresee(ctx)
	}
	if err := r.engine.Open(); err != nil {
		return err
	}
	folder, err := runstate.Open(ctx, r.stateConfig(paths))
	if err != nil {
		return err
	}
	return r.runIn(ctx, folder)
}

// stateConfig names the command, so that it finds its folder again.
func (r *fileRun) stateConfig(paths []string) runstate.Config {
	inputColumns := strings.Join(r.files.InputColumns, "\n")
	command := []string{r.model, r.configPath, r.files.IDColumn, inputColumns, r.input.Piped(), absolute(r.taskFile)}
	for _, path := range paths {
		command = append(command, absolute(path))
	}
	if r.files.Sheet != "" {
		command = append(command, r.files.Sheet)
	}
	return runstate.Config{
		Dir: r.state, Command: command, Task: r.engine.Task.Name, TaskFile: absolute(r.taskFile),
		Layout: r.engine.Config().NATS.Layout, Connect: engine.ConnectionLog(r.log), Log: r.log, Say: r.say,
	}
}

func absolute(path string) string {
	full, _ := filepath.Abs(path)
	return cmp.Or(full, path)
}

// runIn writes the output, closes the folder and reports.
func (r *fileRun) runIn(ctx context.Context, folder *runstate.Folder) error {
	began := time.Now()
	tally, err := r.work(ctx, folder)
	if err != nil {
		if _, misused := errors.AsType[engine.UsageError](err); !misused {
			r.say("Stopped after %d of %s. The same command resumes, from the state in %s",
				tally.Rows, plural(r.rows(), "row"), folder.Dir)
			r.tellOfBatchesLeft(ctx)
		}
		return errors.Join(err, folder.Close(ctx, runstate.Stopped))
	}
	verdict := r.summarize(&tally, time.Since(began))
	r.advise(&tally, folder.Dir)
	ending := runstate.Finished
	if r.rows() < r.input.Rows {
		ending = runstate.Sampled
	}
	return cmp.Or(folder.Close(ctx, ending), verdict)
}

func (r *fileRun) rows() int { return min(cmp.Or(r.sample, r.input.Rows), r.input.Rows) }

// taskFiles lists those of the run's task, and of the tasks that follow it.
func (r *fileRun) taskFiles() (files []string) {
	for _, t := range r.engine.Chain() {
		files = append(files, r.engine.Files[t.Name])
	}
	return files
}

// plan readies the folder for each of the run's tasks.
func (r *fileRun) plan(ctx context.Context, folder *runstate.Folder) (*runstate.Plan, error) {
	e := r.engine
	plan, err := folder.Prepare(ctx, runstate.NewSetup(e.Task, e.Config()), r.input.Records(), r.redo)
	if err != nil {
		return nil, err
	}
	for _, t := range e.Next {
		stage, err := folder.PrepareNext(ctx, runstate.NewSetup(t, e.Config()), absolute(e.Files[t.Name]), r.redo)
		if err != nil {
			return nil, err
		}
		stage.From = jobfile.LinksTo(t.Name, e.Chain())
		plan.Then = append(plan.Then, stage)
	}
	return plan, nil
}

func (r *fileRun) work(ctx context.Context, folder *runstate.Folder) (jobfile.Tally, error) {
	var tally jobfile.Tally
	plan, err := r.plan(ctx, folder)
	if errors.Is(err, runstate.ErrNotARun) {
		return tally, usagef("--state %s: %w: name another folder", folder.Dir, err)
	}
	if err != nil {
		return tally, err
	}
	records := jobfile.Sample(plan.Records(), r.sample, r.input.Rows)
	var began bool
	err = r.engine.Run(ctx, folder.Conn(), func(ctx context.Context) (err error) {
		began = true
		tally, err = r.files.writeRows(r.app, r.rows(), func(each func(*jobfile.Row) error) error {
			return r.engine.RunJobs(ctx, plan.Plan, records, r.limits.maxWait, each)
		})
		if errors.Is(err, context.Canceled) {
			r.say("Finishing the calls in flight; interrupt again to cut them short.")
		}
		return err
	})
	if !began {
		return tally, cmp.Or(err, ctx.Err())
	}
	return tally, err
}
