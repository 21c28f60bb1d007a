package main

import (
	"cmp"
	"context"
	"os"
	"slices"

	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/embedded"
	"github.com/emend/emend/internal/engine"
	"github.com/emend/emend/internal/eval"
	"github.com/emend/emend/internal/jobfile"
	"github.com/emend/emend/repair/task"
)

// trial is one task with one model on an engine of its own, so that two may share a name and nothing else.
type trial struct {
	eval        *evaluation
	file, model string

	engine *engine.Solo
	scorer *eval.Scorer
}

// trials pairs each task with each model.
func (v *evaluation) trials() []*trial {
	models := v.models
	if len(models) == 0 {
		models = []string{""}
	}
	var trials []*trial
	for _, file := range v.taskFiles {
		for _, model := range models {
			trials = append(trials, &trial{eval: v, file: file, model: model})
		}
	}
	return trials
}

func (v *evaluation) comparesModels() bool { return len(v.models) > 1 }

func (t *trial) label() string {
	if t.eval.comparesModels() {
		return t.file + " on " + t.model
	}
	return t.file
}

func (t *trial) prepare(cases []eval.Case) error {
	cfg, err := t.eval.config()
	if err != nil {
		return err
	}
	cfg.Prefer(t.model)
	if err := t.eval.limits.apply(cfg); err != nil {
		return err
	}
	file, err := taskFile(cfg, t.file)
	if err != nil {
		return err
	}
	options := t.eval.engineOptions()
	options.Total = t.eval.limits.share(max(len(t.eval.trials()), 1))
	options.Calibrating = t.eval.calibrating
	options.NoCalls = t.eval.forecast
	t.engine, err = engine.NewSolo(cfg, file, options)
	if err != nil {
		return err
	}
	if t.eval.calibrating {
		holdBackAll(t.engine.Task)
	}
	if t.eval.comparesModels() && !callsDefaultModel(t.engine.Task) {
		return usagef("%s names its own models, so each --model would score the same: "+
			"take `models` out of it, or compare task files", t.file)
	}
	if err := eval.Isolate(t.engine.Task, t.engine.Env()); err != nil {
		return err
	}
	eval.HoldOut(t.engine.Task, cases)
	t.scorer, err = eval.NewScorer(t.engine.Task, cases, t.eval.options)
	if err != nil {
		return usage(err)
	}
	if t.eval.forecast {
		return nil
	}
	return t.engine.Open()
}

func callsDefaultModel(t *task.Task) bool {
	steps := t.Definition.Models
	return len(steps) == 0 || slices.ContainsFunc(steps, func(step task.Step) bool { return step.Model == "" })
}

func jobsOf(cases []eval.Case) []wire.Job {
	jobs := make([]wire.Job, len(cases))
	for i, c := range cases {
		jobs[i] = c.Job
	}
	return jobs
}

func (t *trial) run(ctx context.Context, cases []eval.Case) error {
	dir, err := os.MkdirTemp("", "emend-eval-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	jobs := jobsOf(cases)
	var tally jobfile.Tally
	progress := t.eval.startProgress(len(jobs), nil)
	defer progress.clear()
	err = t.engine.RunEmbedded(ctx, embedded.Config{Dir: dir}, func(ctx context.Context, _ *embedded.Server) error {
		defer t.engine.Abort() // nothing would keep the answers to calls still in flight
		plan := jobfile.Plan{Task: t.engine.Task.Name}
		return t.engine.RunJobs(ctx, plan, jobfile.Jobs(jobs...), t.eval.limits.maxWait, func(row *jobfile.Row) error {
			tally.Add(row)
			progress.count(&tally, row)
			return t.scorer.Add(ctx, row.Outcome)
		})
	})
	return cmp.Or(err, ctx.Err())
}
