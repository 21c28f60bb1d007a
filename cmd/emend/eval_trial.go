package main

import (
	"cmp"
	"context"
	"os"

	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/batch"
	"github.com/emend/emend/internal/embedded"
	"github.com/emend/emend/internal/engine"
	"github.com/emend/emend/internal/eval"
)

// trial is one task on an engine of its own, so that two may share a name and nothing else.
type trial struct {
	app    *app
	engine *engine.Solo
	scorer *eval.Scorer
}

func (v *evaluation) prepare(file string, cases []eval.Case) (t trial, err error) {
	cfg, err := v.config()
	if err != nil {
		return t, err
	}
	t.app = v.app
	if t.engine, err = engine.NewSolo(cfg, file, v.engineOptions()); err != nil {
		return t, err
	}
	if err := eval.Isolate(t.engine.Task, t.engine.Env()); err != nil {
		return t, err
	}
	if t.scorer, err = eval.NewScorer(t.engine.Task, cases, v.options); err != nil {
		return t, usage(err)
	}
	return t, t.engine.Open()
}

func (t trial) run(ctx context.Context, cases []eval.Case) error {
	dir, err := os.MkdirTemp("", "emend-eval-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	jobs := make([]wire.Job, len(cases))
	for i, c := range cases {
		jobs[i] = c.Job
	}
	var tally batch.Tally
	progress := t.app.startProgress(len(jobs), nil)
	defer progress.finish()
	err = t.engine.RunEmbedded(ctx, embedded.Config{Dir: dir}, func(ctx context.Context, _ *embedded.Server) error {
		defer t.engine.Abort() // nothing would keep the answers to calls still in flight
		return t.engine.RunJobs(ctx, batch.Plan{Task: t.engine.Task.Name}, batch.Jobs(jobs...), 0, func(row *batch.Row) error {
			tally.Add(row)
			progress.count(&tally, row)
			return t.scorer.Add(row.Outcome)
		})
	})
	return cmp.Or(err, ctx.Err())
}
