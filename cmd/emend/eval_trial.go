package main

import (
	"cmp"
	"context"
	"os"

	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/batch"
	"github.com/emend/emend/internal/embedded"
	"github.com/emend/emend/internal/eval"
	"github.com/emend/emend/repair/task"
)

// trial is one task on an engine of its own, so that two may share a name and nothing else.
type trial struct {
	engine *engine
	task   *task.Task
	scorer *eval.Scorer
}

func (v *evaluation) prepare(file string, cases []eval.Case) (t trial, err error) {
	cfg, err := v.config()
	if err != nil {
		return t, err
	}
	cfg.NATS.Layout = wire.Layout{} // the shared broker's limits do not apply
	if t.engine, err = v.newEngine(cfg, engineOptions{embedded: true, quiet: true}); err != nil {
		return t, err
	}
	tasks, err := t.engine.compile(file)
	if err != nil {
		return t, err
	}
	t.task = tasks[0]
	if err := eval.Isolate(t.task, t.engine.env); err != nil {
		return t, err
	}
	if t.scorer, err = eval.NewScorer(t.task, cases, v.options); err != nil {
		return t, usage(err)
	}
	if err := t.engine.use(t.task); err != nil || len(t.task.Definition.Remote) == 0 {
		return t, err
	}
	if cfg.NATS.URL == "" {
		return t, usagef("%s has remote checks: say with --nats URL where their validators listen", file)
	}
	t.engine.remote.Conn, err = v.connect(cfg)
	return t, err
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
	progress := t.engine.app.startProgress(len(jobs), nil)
	defer progress.finish()
	err = t.engine.runEmbedded(ctx, embedded.Config{Dir: dir}, func(ctx context.Context, _ *embedded.Server) error {
		defer t.engine.worker.Abort() // nothing would keep the answers to calls still in flight
		return t.engine.runJobs(ctx, batch.Plan{Task: t.task.Name}, batch.Jobs(jobs...), 0, func(row *batch.Row) error {
			tally.Add(row)
			progress.count(&tally, row)
			return t.scorer.Add(row.Outcome)
		})
	})
	return cmp.Or(err, ctx.Err())
}
