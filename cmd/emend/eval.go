package main

import (
	"context"
	"errors"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/emend/emend/internal/eval"
)

// evaluation is one `emend eval`.
type evaluation struct {
	*app
	taskFiles, models []string
	files             fileFlags
	options           eval.Options
	thresholds        eval.Thresholds
	limits            limitFlags
	limit             int
	misses, forecast  bool

	// calibrating has the task run with no threshold in reach, and without the calibration that it names.
	calibrating bool
}

func (a *app) evalCommand() *cobra.Command {
	v := evaluation{app: a, thresholds: eval.Thresholds{MaxWrong: 1}}
	cmd := &cobra.Command{
		Use:   "eval --task FILE [--task FILE] CASES…",
		Short: "Score a task on labelled cases",
		Long: `Eval runs a task on cases whose right value is known, and reports how many are
valid, how many are correct, the accuracy of each field and label, the cost, and
how well any confidence scores tell right from wrong. Cases are JSON Lines with id,
input and truth, or a table with those columns. Given several tasks or models, it
scores each task on each model, side by side.

Only what the truth has is judged. Numbers are compared by value, lists by position
unless they are sets, and text without regard to case or white space, unless --exact.
A cap on spending is shared evenly among the tasks and models.
It needs no broker and keeps nothing. Exit status 1 means a missed threshold or a failure.`,
		Example: `  emend eval --task sentiment.yaml cases.jsonl --misses
  emend eval --task old.yaml --task new.yaml cases.jsonl --limit 100
  emend eval --task invoice.yaml --model fast --model strong cases.jsonl
  emend eval --task intent.yaml --input-column text --truth-column category cases.csv --min-accuracy 90%`,
		RunE: func(cmd *cobra.Command, paths []string) error { return v.run(cmd.Context(), paths) },
	}
	flags := cmd.Flags()
	flags.StringArrayVar(&v.taskFiles, "task", nil,
		"the task's `FILE`, or its name in the config; repeat it to compare tasks")
	flags.StringArrayVar(&v.models, "model", nil,
		"the default model: a `NAME` from the config, or a provider's model; repeat it to compare models")
	flags.BoolVar(&v.misses, "misses", false, "list each case that is not correct")
	flags.BoolVar(&v.forecast, "forecast", false, forecastHelp)
	v.addThresholds(flags)
	_ = cmd.MarkFlagRequired("task") // the flag exists
	for _, threshold := range []string{"min-accuracy", "min-field-accuracy", "min-valid", "max-wrong"} {
		cmd.MarkFlagsMutuallyExclusive("forecast", threshold) // it would pass unmeasured
	}
	v.addCaseFlags(cmd)
	a.checksFlag(cmd)
	a.jsonFlag(cmd)
	return cmd
}

// addCaseFlags adds those that say how cases are read, run and judged.
func (v *evaluation) addCaseFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&v.options.Column, "truth-column", "truth", "the column or key `NAME` that holds the right value")
	flags.StringVar(&v.options.Field, "field", "", "the `PATH` in the value that the truth is about, such as /label")
	flags.BoolVar(&v.options.Exact, "exact", false, "have case, white space and type count")
	flags.IntVar(&v.limit, "limit", 0, "run only `N` cases, spread over the input")
	flags.IntVar(&v.limit, "sample", 0, "the same as --limit `N`")
	cmd.MarkFlagsMutuallyExclusive("limit", "sample")
	v.limits.add(flags)
	v.files.addInput(cmd)
	cmd.PreRunE = func(*cobra.Command, []string) error {
		if v.limit < 0 {
			return usagef("the number of cases cannot be negative")
		}
		return v.limits.check(flags, v.limit)
	}
}

func (v *evaluation) addThresholds(flags *pflag.FlagSet) {
	add := func(share *float64, name, help string) {
		flags.Func(name, help, func(text string) (err error) {
			*share, err = eval.ParseShare(text)
			return err
		})
	}
	t := &v.thresholds
	add(&t.MinAccuracy, "min-accuracy", "fail unless this `SHARE` of cases, such as 0.9 or 90%, is correct")
	add(&t.MinFieldAccuracy, "min-field-accuracy", "fail unless this `SHARE` is correct in each field")
	add(&t.MinValid, "min-valid", "fail unless this `SHARE` of cases is valid")
	add(&t.MaxWrong, "max-wrong", "fail if more than this `SHARE` of cases is valid but wrong")
}

func (v *evaluation) run(ctx context.Context, paths []string) error {
	cases, err := v.readCases(ctx, paths)
	if err != nil {
		return err
	}
	trials := v.trials()
	for _, t := range trials { // all that is wrong is found before any call is paid for
		if err := t.prepare(cases); err != nil {
			return err
		}
		defer t.engine.Close()
	}
	if v.forecast {
		return v.foresee(ctx, trials, cases)
	}
	var report evalReport
	for _, t := range trials {
		if err := t.run(ctx, cases); err != nil {
			return err
		}
		score := t.scorer.Score()
		score.File = t.label()
		report.Tasks = append(report.Tasks, score)
		report.Missed = append(report.Missed, v.thresholds.Missed(score)...)
	}
	if err := v.print(report); err != nil || report.Missed == nil {
		return err
	}
	return errors.New(strings.Join(report.Missed, "\n"))
}

func (v *evaluation) readCases(ctx context.Context, paths []string) ([]eval.Case, error) {
	if !jsontext.Pointer(v.options.Field).IsValid() {
		return nil, usagef("--field is a JSON Pointer, such as /label, and not %.80q", v.options.Field)
	}
	input, err := v.files.open(ctx, v.app, paths)
	if err != nil {
		return nil, err
	}
	defer input.Close()
	cases, err := eval.Read(input.Sample(min(v.limit, input.Rows)), v.options.Column)
	return cases, usage(err)
}
