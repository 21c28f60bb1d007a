package main

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"

	"github.com/emend/emend/consumer"
	"github.com/emend/emend/internal/config"
	"github.com/emend/emend/internal/embedded"
	"github.com/emend/emend/internal/remote"
	"github.com/emend/emend/internal/store"
	"github.com/emend/emend/repair"
	"github.com/emend/emend/repair/pace"
	"github.com/emend/emend/repair/task"
)

// engine is a worker with its models and tasks. Every command that calls a model runs one.
type engine struct {
	app    *app
	cfg    *config.Config
	worker *consumer.Worker
	models *config.Models
	remote remote.Checks
	env    task.Env
	tasks  atomic.Pointer[[]*task.Task]

	// store is set while the engine runs.
	store *store.Store
}

// engineOptions is where the commands' engines differ.
type engineOptions struct {
	// total caps what this process spends.
	total pace.Cap

	// ackWait replaces the config's, unless zero.
	ackWait time.Duration

	// quiet leaves out the worker's log, for commands that report on their own.
	quiet bool

	// embedded says that the engine will run on a server of its own, where the config's cluster settings do not apply.
	embedded bool

	observer consumer.Observer

	// wrap goes around each endpoint.
	wrap func(repair.Model) repair.Model
}

// newEngine finds all that is wrong with the models before anything is started.
func (a *app) newEngine(cfg *config.Config, o engineOptions) (*engine, error) {
	e, err := a.buildEngine(cfg, o)
	if err != nil {
		return nil, err
	}
	if len(cfg.Models) == 0 {
		return nil, usage(config.ErrNoModel)
	}
	return e, usage(e.models.MissingKeys())
}

// buildEngine is [app.newEngine] for commands that make no call, and so need no model or key.
func (a *app) buildEngine(cfg *config.Config, o engineOptions) (*engine, error) {
	log := a.log
	if o.quiet && log.GetLevel() > zerolog.DebugLevel {
		log = zerolog.Nop()
	}
	if o.ackWait == 0 {
		o.ackWait = time.Duration(cfg.NATS.AckWait)
	}
	if o.embedded {
		cfg.NATS.Domain, cfg.NATS.Replicas = "", 0
	}
	caps := pace.Caps{Total: o.total, Hour: cfg.Spend.Hour, Day: cfg.Spend.Day}
	e := &engine{app: a, cfg: cfg, worker: consumer.New(consumer.Config{
		Layout: cfg.NATS.Layout, Concurrency: cfg.Concurrency, MaxBytes: cfg.MaxBytes, Limits: cfg.Ceiling(), Caps: caps,
		Grace: time.Duration(cfg.Grace), AckWait: o.ackWait, Log: &log, Observer: o.observer,
	})}
	var err error
	if e.models, err = cfg.BuildModels(e.worker.Fleet(), o.wrap); err != nil {
		return nil, usage(err)
	}
	e.env = task.Env{Remote: e.remote.Check, Ceiling: cfg.Ceiling()}
	if len(cfg.Models) > 0 {
		e.env.Model = e.models.Get
	}
	e.tasks.Store(new([]*task.Task))
	return e, usage(e.models.Unpriced(caps))
}

// compile loads task files, and logs what in them would be ignored.
func (e *engine) compile(files ...string) ([]*task.Task, error) {
	tasks, err := config.LoadTasks(files, e.env)
	for _, t := range tasks {
		for _, warning := range t.Warnings {
			e.app.log.Warn().Str("task", t.Name).Msg(printable(warning))
		}
	}
	return tasks, usage(err)
}

// use puts tasks in force.
func (e *engine) use(tasks ...*task.Task) error {
	if err := e.worker.SetTasks(e.env, tasks...); err != nil {
		return usage(err)
	}
	e.tasks.Store(&tasks)
	return nil
}

// run works on nc, and once the worker takes jobs calls beside. It returns when
// both have ended: the end of ctx or of either one stops the other.
func (e *engine) run(ctx context.Context, nc *nats.Conn, beside func(ctx context.Context) error) error {
	defer e.models.Close()
	if e.remote.Conn == nil {
		e.remote.Conn = nc
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	defer context.AfterFunc(e.app.hurry, e.worker.Abort)()
	ended := make(chan error, 1)
	go func() {
		ended <- e.worker.Run(ctx, nc)
		stop()
	}()

	var err error
	select {
	case <-e.worker.Ready():
		if e.store, err = store.Open(ctx, nc, e.cfg.NATS.Layout); err == nil {
			err = beside(ctx)
		} else if ctx.Err() != nil {
			err = nil // stopped as it began
		}
	case <-ctx.Done():
	}
	stop()
	if failed := <-ended; failed != nil {
		return failed
	}
	return err
}

// runEmbedded is [engine.run] on a server of its own.
func (e *engine) runEmbedded(ctx context.Context, c embedded.Config, beside func(ctx context.Context, server *embedded.Server) error) error {
	server, err := embedded.Start(c)
	if err != nil {
		return err
	}
	defer server.Close()
	nc, err := server.Connect(e.app.connectionLog()...)
	if err != nil {
		return fmt.Errorf("connecting to the embedded server: %w", err)
	}
	defer nc.Close()
	return e.run(ctx, nc, func(ctx context.Context) error { return beside(ctx, server) })
}
