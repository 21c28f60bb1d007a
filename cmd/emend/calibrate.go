package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"github.com/emend/emend/internal/audit"
	"github.com/emend/emend/internal/config"
	"github.com/emend/emend/internal/engine"
	"github.com/emend/emend/internal/eval"
	"github.com/emend/emend/internal/jobfile"
	"github.com/emend/emend/internal/store"
	"github.com/emend/emend/repair"
	"github.com/emend/emend/repair/confidence"
	"github.com/emend/emend/repair/task"
)

// calibration is one `emend calibrate`.
type calibration struct {
	evaluation
	taskFile, output string
	maxWrong         float64
}

func (a *app) calibrateCommand() *cobra.Command {
	c := calibration{evaluation: evaluation{app: a, calibrating: true}}
	cmd := &cobra.Command{
		Use:   "calibrate --task FILE [CASES…] --max-wrong SHARE --output FILE",
		Short: "Find the confidence threshold that keeps wrong results under a share",
		Long: `Calibrate finds the threshold that publishes the most while, with 95% confidence,
wrong results stay under a share of those published. It runs the task on labelled
cases, as eval does, or with no cases reads the task's stored random audits. The
cases must be a random sample of real jobs, which the task was not tuned on.

Name the output in the task, as confidence.calibration. Exit status 1 means that
no threshold keeps the promise; the message says how many more cases would help.`,
		Example: `  emend calibrate --task receipt.yaml cases.jsonl --max-wrong 5% --output receipt.calibration.json
  emend calibrate --task receipt.yaml --max-wrong 2% --output receipt.calibration.json`,
	}
	flags := cmd.Flags()
	flags.StringVar(&c.taskFile, "task", "", "the task's `FILE`, or its name in the config")
	flags.Func("max-wrong", "the `SHARE` of published results, such as 5% or 0.05, that may be wrong", c.setMaxWrong)
	flags.StringVarP(&c.output, "output", "o", "", "write the calibration to `FILE` (default only print it)")
	_ = cmd.MarkFlagRequired("task") // the flags exist
	_ = cmd.MarkFlagRequired("max-wrong")
	c.addCaseFlags(cmd)
	a.modelFlag(cmd)
	a.jsonFlag(cmd)

	onAudits := a.stateCommand(cmd, c.fromAudits).RunE
	cmd.RunE = func(cmd *cobra.Command, paths []string) error {
		if err := c.checkOutput(); err != nil {
			return usage(err)
		}
		switch {
		case len(paths) == 0:
			return onAudits(cmd, paths)
		case cmd.Flags().Changed("state"):
			return usagef("--state is for stored audits: give either it or cases")
		}
		return c.fromCases(cmd.Context(), paths)
	}
	return cmd
}

func (c *calibration) setMaxWrong(text string) (err error) {
	c.maxWrong, err = eval.ParseShare(text)
	if err == nil && (c.maxWrong == 0 || c.maxWrong == 1) {
		return errors.New("want a share above 0 and below 100%: no sample can show that nothing is ever wrong")
	}
	return err
}

// checkOutput finds out, before any call is paid for, that the output can be written and destroys nothing else.
func (c *calibration) checkOutput() error {
	if c.output == "" {
		return nil
	}
	if old := fileAt(c.output); old != nil && old.Size() > 0 {
		if _, err := task.ReadCalibration(c.output); err != nil {
			return fmt.Errorf("%s exists and is no calibration: delete it, or write to another file", c.output)
		}
	}
	file, err := jobfile.CreateOutput(c.output)
	if err == nil {
		file.Abandon(false)
	}
	return err
}

func (c *calibration) fromCases(ctx context.Context, paths []string) error {
	cases, err := c.readCases(ctx, paths)
	if err != nil {
		return err
	}
	cases = eval.ForCalibration(cases)
	t := &trial{eval: &c.evaluation, file: c.taskFile}
	if err := t.prepare(cases); err != nil {
		return err
	}
	defer t.engine.Close()
	if err := t.run(ctx, cases); err != nil {
		return err
	}
	return c.conclude(t.engine.Task, t.scorer.Cases(), "case")
}

// holdBackAll has every job climb the whole ladder, so that its history shows what any threshold would have done.
func holdBackAll(t *task.Task) {
	t.Confidence = cmp.Or(t.Confidence, &repair.Confidence{Votes: 1})
	t.Confidence.Min = math.Nextafter(1, 2)
}

func (c *calibration) fromAudits(ctx context.Context, _ *config.Config, s *store.Store, _ []string) error {
	t, err := c.loadTask()
	if err != nil {
		return err
	}
	if t.Confidence == nil {
		return usagef("task %s gives no scores, so neither do its audits: "+
			"add `confidence: {}` to it, or name cases", t.Name)
	}
	sample, err := audit.Latest(ctx, s, t.Task)
	if err != nil {
		return err
	}
	cases := sample.Cases(t.Confidence.Votes)
	switch {
	case len(cases) == 0:
		return fmt.Errorf("version %s of task %s has no decided audits with scores on %s, and the promise needs %d "+
			"or more cases: set flag.sample and review what it picks, or name a file of labelled cases",
			t.Version, t.Name, strings.Join(t.ModelIDs(), ", "), confidence.FewestCases(c.maxWrong))
	case !sample.ShowsHigherThresholds(t.Confidence.Votes):
		c.say("With several models or votes, audits test only the threshold that they were drawn under, %v. "+
			"Labelled cases test all.", sample.Threshold)
	case sample.Threshold > 0:
		c.say("These audits sample what reached %v, so no lower threshold is tested.", sample.Threshold)
	}
	return c.conclude(t, cases, "audit")
}

// loadTask compiles the task with its models, none of which is called.
func (c *calibration) loadTask() (*task.Task, error) {
	cfg, err := c.config()
	if err != nil {
		return nil, err
	}
	options := c.engineOptions()
	options.NoCalls = true
	options.Calibrating = true
	file, err := taskFile(cfg, c.taskFile)
	if err != nil {
		return nil, err
	}
	solo, err := engine.NewSolo(cfg, file, options)
	if err != nil {
		return nil, err
	}
	solo.Close()
	if len(solo.Task.Steps) == 0 {
		return nil, usage(config.ErrNoModel)
	}
	return solo.Task, nil
}

// conclude finds the threshold, writes it and reports. Unit is the word for one of the cases.
func (c *calibration) conclude(t *task.Task, cases []confidence.Case, unit string) error {
	curve := confidence.CurveOf(cases)
	r := calibrationReport{Calibration: task.Calibration{MaxWrong: c.maxWrong, Cases: len(cases), Basis: *t.Basis}}
	best, found := curve.Calibrate(c.maxWrong)
	if !found {
		r.Curve = eval.TradeOffs(curve, len(cases))
		if needed, wouldHelp := curve.CasesNeeded(len(cases), c.maxWrong); wouldHelp {
			r.MoreCases = needed - len(cases)
		}
		return cmp.Or(c.printCalibration(r, unit), r.failure(unit))
	}
	r.Threshold = &best.Threshold
	r.Published = best.Published
	r.Wrong = best.Wrong
	r.Curve = eval.TradeOffs(curve, len(cases), best.Threshold)
	return errors.Join(c.write(r.Calibration), c.printCalibration(r, unit))
}

func (c *calibration) write(found task.Calibration) error {
	if c.output == "" {
		return nil
	}
	data, err := json.Marshal(&found, json.Deterministic(true), jsontext.WithIndent("  "))
	if err != nil {
		return err
	}
	file, err := jobfile.CreateOutput(c.output)
	if err != nil {
		return err
	}
	if _, err := file.Write(append(data, '\n')); err != nil {
		file.Abandon(false)
		return err
	}
	return file.Commit()
}
