package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/emend/emend/budget"
	"github.com/emend/emend/internal/batch"
	"github.com/emend/emend/internal/engine"
	"github.com/emend/emend/repair/pace"
)

// batchRun is one `emend run`.
type batchRun struct {
	*app
	files                   fileFlags
	taskFile, state, maxUSD string
	total                   pace.Cap
	concurrency, sample     int
	maxWait                 time.Duration
	forecast                bool

	engine *engine.Solo
	input  *batch.Input
}

func (a *app) runCommand() *cobra.Command {
	r := batchRun{app: a}
	cmd := &cobra.Command{
		Use:   "run --task FILE [INPUT…]",
		Short: "Run a task on files, with no broker",
		Long: `Run gives one outcome for each record, in input order. It reads JSON Lines, JSON,
CSV and TSV files, the text files of a folder or pattern, or stdin.

After an interruption the same command resumes, and pays only for the calls that
were in flight. A changed task, model or row is done anew. Without --state, the
state is in your cache folder, and is deleted by a run that leaves nothing to review or mend.`,
		Example: `  emend run --task invoice.yaml --model gpt-4o-mini invoices.jsonl > results.jsonl
  emend run --task intent.yaml --input-column text tickets.csv --output intents.csv
  emend run --task invoice.yaml scans/ --sample 20
  emend run --task invoice.yaml scans/ --state invoices.state --max-usd 5`,
		RunE: func(cmd *cobra.Command, paths []string) error {
			if err := r.prepare(cmd); err != nil {
				return err
			}
			return r.run(cmd.Context(), paths)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&r.taskFile, "task", "", "the task's `FILE`")
	flags.StringVar(&r.state, "state", "", "keep the state in `DIR`, for later runs and for review")
	flags.StringVar(&r.maxUSD, "max-usd", "", "stop before this run spends more than `AMOUNT` dollars")
	flags.Int64Var(&r.total.Tokens, "max-tokens", 0, "stop before this run uses more than `N` tokens")
	flags.IntVar(&r.concurrency, "concurrency", 0, "most jobs in progress (default the config's, or 64)")
	flags.DurationVar(&r.maxWait, "max-wait", 0, "give up when an outage or a limit stops all work for this long (default 2m, or 20s for an outage from the start)")
	flags.BoolVar(&r.forecast, "forecast", false, "estimate tokens and cost, and make no call")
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

// prepare finds all that is wrong with the flags, the config and the task.
func (r *batchRun) prepare(cmd *cobra.Command) (err error) {
	if cmd.Flags().Changed("max-usd") {
		if r.total.USD, err = budget.ParseUSD(r.maxUSD); err != nil {
			return usagef("--max-usd: %w", err)
		}
	}
	for name, n := range map[string]int64{
		"max-usd": int64(r.total.USD), "max-tokens": r.total.Tokens, "max-wait": int64(r.maxWait), "concurrency": int64(r.concurrency), "sample": int64(r.sample),
	} {
		if cmd.Flags().Changed(name) && n <= 0 {
			return usagef("--%s must be above zero", name)
		}
	}
	cfg, err := r.config()
	if err != nil {
		return err
	}
	cfg.Concurrency = cmp.Or(r.concurrency, cfg.Concurrency)
	options := r.engineOptions()
	options.Total = r.total
	options.NoCalls = r.forecast
	if r.engine, err = engine.NewSolo(cfg, r.taskFile, options); err != nil {
		return err
	}
	return r.files.spare(r.taskFile, cfg.Path)
}

func (r *batchRun) run(ctx context.Context, paths []string) (err error) {
	if r.input, err = r.files.open(ctx, r.app, paths, r.state); err != nil {
		return err
	}
	defer r.input.Close()
	if r.forecast {
		return r.foresee()
	}
	if err := r.engine.Open(); err != nil {
		return err
	}
	defer r.engine.Close()
	state, err := r.openState(paths)
	if err != nil {
		return err
	}
	began := time.Now()
	tally, err := r.work(ctx, state)
	if _, misused := errors.AsType[engine.UsageError](err); err != nil && !misused {
		r.say("Stopped after %d of %s. The same command resumes, from the state in %s", tally.Rows, plural(r.rows(), "row"), state.dir)
	}
	if err != nil {
		state.close()
		return err
	}
	verdict := r.summarise(&tally, time.Since(began))
	if r.sample > 0 && tally.Rows > 0 {
		r.say("All %s would take about %s.", plural(r.input.Rows, "row"), describeUsage(tally.Used, float64(r.input.Rows)/float64(tally.Rows)))
	}
	return cmp.Or(r.closeState(state, &tally), verdict)
}

func (r *batchRun) rows() int { return min(cmp.Or(r.sample, r.input.Rows), r.input.Rows) }

func (r *batchRun) work(ctx context.Context, state *runState) (tally batch.Tally, err error) {
	plan, err := state.resume(ctx, r.engine.Config(), r.engine.Task)
	if err != nil {
		return tally, err
	}
	err = r.engine.Run(ctx, state.conn, func(ctx context.Context) (err error) {
		tally, err = r.files.writeRows(r.app, r.input, r.rows(), batch.Fields(r.engine.Task.Definition.Schema), func(each func(*batch.Row) error) error {
			return r.engine.RunJobs(ctx, plan, r.input.Sample(r.sample), r.maxWait, each)
		})
		if errors.Is(err, context.Canceled) {
			r.say("Finishing the calls in flight; interrupt again to cut them short.")
		}
		return err
	})
	if err == nil && tally.Rows < r.rows() { // it was stopped before it began
		err = cmp.Or(ctx.Err(), errors.New("the input has changed during the run"))
	}
	return tally, err
}

func (r *batchRun) foresee() error {
	f, err := batch.Foresee(r.engine.Task.Task, r.input.Records())
	if err != nil {
		return err
	} else if r.asJSON {
		return r.printJSON(&f)
	}
	table := [][]any{{"rows", f.Rows}, {"bad rows", f.Bad}, {"input tokens, about", f.InputTokens}, {"output tokens, at most", f.MaxOutputTokens}}
	note := "The model has no price in the config, so the cost is unknown. "
	if f.InputUSD != nil {
		table, note = append(table, []any{"cost", fmt.Sprint("from ", budget.Rounded(f.InputUSD.Float()), " to ", budget.Rounded(f.MaxUSD.Float()))}), ""
	}
	defer r.say("%sThis is for first attempts; --sample N measures real replies and repairs.", note)
	return r.printTable(table)
}
