// Package engine runs a worker as a part of a program: it builds models and
// tasks from a config, connects, serves HTTP, reloads, and says when a command
// should stop waiting.
//
// Every command that calls a model runs an [Engine]. A [Solo] is one for a
// single task file, and a [Service] is one that runs until it is stopped. The
// package reads no flags and prints nothing itself.
package engine

import (
	"cmp"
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
	"github.com/emend/emend/internal/runstate"
	"github.com/emend/emend/internal/store"
	"github.com/emend/emend/repair/openai"
	"github.com/emend/emend/repair/pace"
	"github.com/emend/emend/repair/task"
)

// Options is what an [Engine] takes from the program around it.
type Options struct {
	Log zerolog.Logger

	// Version is the program's, for metrics and traces.
	Version string

	// Hurry ends when a shutdown is to be cut short. Nil means never.
	Hurry context.Context

	// Say, unless nil, gets a line for the user when jobs begin to wait.
	Say func(format string, args ...any)

	// ShowBatches, unless nil, is told every second which of a provider's batches [Engine.RunJobs] waits for.
	ShowBatches func([]store.Batch)

	// ShowSignIn gets the review page's sign-in link, which is a secret. Nil means that nobody is there to see it.
	ShowSignIn func(link string)

	// Total caps what this process spends.
	Total pace.Cap

	// HTTP is the address for the review page, metrics and probes. Empty means that none is served.
	HTTP string

	// Quiet leaves out the worker's log, for commands that report on their own.
	Quiet bool

	// Embedded says that the engine will run on a server of its own, where the config's cluster settings do not apply.
	Embedded bool

	// NoCalls says that no model will be called, so that none is needed, and no key.
	NoCalls bool

	// Calibrating is [task.Env.Calibrating], for a [Solo].
	Calibrating bool

	// spendBoard, unless nil, keeps the hourly and daily spending in place of the broker.
	spendBoard pace.Board

	// ownJobs is [consumer.Config.OwnJobs].
	ownJobs bool
}

// Engine is a worker with its models and tasks.
type Engine struct {
	options Options
	log     zerolog.Logger
	worker  *consumer.Worker
	monitor *monitor
	remote  remote.Checks
	setup   atomic.Pointer[setup]

	// checksConn is set if the remote checks have a connection of their own.
	checksConn *nats.Conn

	// ownProducer, unless empty, is the token for the HTTP API where the config has no producers.
	ownProducer string

	// store is set while the engine runs.
	store *store.Store
}

// New finds all that is wrong with the models before anything is started. The engine must be closed.
func New(cfg *config.Config, o Options) (*Engine, error) {
	if o.Hurry == nil {
		o.Hurry = context.Background()
	}
	if o.Embedded {
		cfg.NATS.Domain = ""
		cfg.NATS.Replicas = 0
	}
	e := &Engine{options: o, log: o.Log, monitor: newMonitor(o)}
	e.worker = consumer.New(consumer.Config{
		Layout:      cfg.NATS.Layout,
		Concurrency: cfg.Concurrency,
		MaxBytes:    cfg.MaxBytes,
		Limits:      cfg.Ceiling(),
		Caps:        e.caps(cfg),
		SpendBoard:  o.spendBoard,
		Grace:       time.Duration(cfg.Grace),
		AckWait:     time.Duration(cfg.NATS.AckWait),
		OwnJobs:     o.ownJobs,
		Log:         o.workerLog(),
		Observer:    e.monitor.observer(),
	})
	s, err := e.newSetup(cfg, nil)
	if err != nil {
		return nil, err
	}
	e.setup.Store(s)
	return e, nil
}

func (o Options) workerLog() *zerolog.Logger {
	if o.Quiet && o.Log.GetLevel() > zerolog.DebugLevel {
		return nil
	}
	return &o.Log
}

// Config is the config in force.
func (e *Engine) Config() *config.Config { return e.setup.Load().cfg }

// Env is what the engine's tasks are compiled with.
func (e *Engine) Env() task.Env { return e.setup.Load().env }

// Tasks returns the tasks in force.
func (e *Engine) Tasks() []*task.Task { return e.setup.Load().tasks }

// Store is the broker's data. It is nil until the engine runs.
func (e *Engine) Store() *store.Store { return e.store }

// MissingKeys reports each model that cannot be called for lack of its key.
func (e *Engine) MissingKeys() error { return e.setup.Load().models.MissingKeys() }

// Clients returns the models in force, without their pacing and failover.
func (e *Engine) Clients() []*openai.Model { return e.setup.Load().models.Clients() }

// Abort cuts the calls in flight short.
func (e *Engine) Abort() { e.worker.Abort() }

// Use puts tasks in force.
func (e *Engine) Use(tasks ...*task.Task) error { return e.use(*e.setup.Load(), tasks) }

// ConnectChecks has remote checks ask at the config's broker, and not at the one that the engine runs on.
func (e *Engine) ConnectChecks() error {
	nc, err := Connect(e.Config(), e.log)
	if err != nil {
		return err
	}
	e.checksConn = nc
	e.remote.Conn = nc
	return nil
}

// Run works on nc, and once the worker takes jobs calls beside. It returns when
// both have ended: the end of ctx or of either one stops the other.
func (e *Engine) Run(ctx context.Context, nc *nats.Conn, beside func(ctx context.Context) error) error {
	e.remote.Conn = cmp.Or(e.checksConn, nc)
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	stopHurrying := context.AfterFunc(e.options.Hurry, e.worker.Abort)
	defer stopHurrying()

	workerErr := make(chan error, 1)
	go func() {
		workerErr <- e.worker.Run(ctx, nc)
		stop()
	}()
	besideErr := e.whenReady(ctx, nc, beside)
	stop()
	return cmp.Or(<-workerErr, besideErr)
}

// whenReady calls run once the worker takes jobs. It returns nil if ctx ends first.
func (e *Engine) whenReady(ctx context.Context, nc *nats.Conn, run func(ctx context.Context) error) error {
	select {
	case <-e.worker.Ready():
	case <-ctx.Done():
		return nil
	}
	s, err := store.Open(ctx, nc, e.Config().NATS.Layout)
	if ctx.Err() != nil {
		return nil
	}
	if err != nil {
		return err
	}
	e.store = s
	defer e.closePage()
	return run(ctx)
}

// RunEmbedded is [Engine.Run] on a server of its own.
func (e *Engine) RunEmbedded(
	ctx context.Context, c embedded.Config, beside func(ctx context.Context, server *embedded.Server) error,
) error {
	c.Log = e.log
	server, err := embedded.Start(c)
	if err != nil {
		return err
	}
	defer server.Close()
	nc, err := server.Connect(ConnectionLog(e.log)...)
	if err != nil {
		return fmt.Errorf("connecting to the embedded server: %w", err)
	}
	defer nc.Close()
	if err := runstate.ClearQueues(context.WithoutCancel(ctx), nc, e.Config().NATS.Layout); err != nil {
		return err
	}
	return e.Run(ctx, nc, func(ctx context.Context) error { return beside(ctx, server) })
}

// Close follows the end of the engine's run, so that the drain is seen in metrics and traces.
func (e *Engine) Close() {
	e.setup.Load().models.Close()
	if e.checksConn != nil {
		e.checksConn.Close()
	}
	e.monitor.close(e.options.Hurry)
}
