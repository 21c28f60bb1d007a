package main

import (
	"cmp"
	"context"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/config"
	"github.com/emend/emend/internal/demo"
	"github.com/emend/emend/internal/embedded"
	"github.com/emend/emend/internal/engine"
	"github.com/emend/emend/internal/jobfile"
	"github.com/emend/emend/internal/review"
	"github.com/emend/emend/repair/task"
)

// demoRun is one `emend demo`.
type demoRun struct {
	*app
	serve   bool
	address string

	script *demo.Script
	engine *engine.Engine

	// replay is nil when the model is live.
	replay *demo.Replay
}

func (a *app) demoCommand() *cobra.Command {
	d := demoRun{app: a}
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "See the whole system work on example jobs, with no key or broker",
		Long: `Demo takes example jobs through a real NATS server, worker and HTTP client, all in
this process, and leaves nothing behind. The model's replies are replayed, and no
config is read, unless you name a model.`,
		Example: `  emend demo
  emend demo --serve
  emend demo --model gpt-4o-mini`,
		Args:        cobra.NoArgs,
		Annotations: map[string]string{leavesNothing: ""},
		RunE:        func(cmd *cobra.Command, _ []string) error { return d.run(cmd.Context()) },
	}
	cmd.Flags().BoolVar(&d.serve, "serve", false, "run some harder jobs too, and stay up with the review page")
	cmd.Flags().StringVar(&d.address, "http", "",
		"the `ADDRESS` of the review page; implies --serve (default "+engine.DefaultHTTP+")")
	a.modelFlag(cmd)
	a.jsonFlag(cmd)
	return cmd
}

func (d *demoRun) run(ctx context.Context) (err error) {
	// A closed pipe or terminal must not leave the data folder behind.
	signal.Ignore(syscall.SIGPIPE)
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGHUP)
	defer stop()
	d.serve = d.serve || d.address != ""
	if d.serve {
		d.address = cmp.Or(d.address, engine.DefaultHTTP)
	}
	d.script, err = demo.Load()
	if err != nil {
		return err
	}
	if d.model == "" {
		d.replay, err = d.script.Replay()
		if err != nil {
			return err
		}
		defer d.replay.Close()
	}
	if err := d.prepare(); err != nil {
		return err
	}
	defer d.engine.Close()
	if err := d.engine.Listen(); err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "emend-demo-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	return d.engine.RunEmbedded(ctx, embedded.Config{Dir: dir}, func(ctx context.Context, _ *embedded.Server) error {
		if err := d.play(ctx); err != nil || !d.serve {
			return err
		}
		if err := d.engine.ServePage(ctx, dir); err != nil {
			return err
		}
		d.say("Ctrl-C ends the demo, and deletes its data.")
		<-ctx.Done()
		return nil
	})
}

// modelConfig has the user's models, unless the replies are replayed, and nothing that would reach beyond the process.
func (d *demoRun) modelConfig() (*config.Config, error) {
	if d.replay != nil {
		return &config.Config{Models: []config.Model{{Config: d.replay.Config}}}, nil
	}
	cfg, err := d.config()
	if err != nil {
		return nil, err
	}
	cfg.NATS = config.NATS{}
	cfg.HTTP = config.HTTP{}
	return cfg, nil
}

func (d *demoRun) prepare() error {
	cfg, err := d.modelConfig()
	if err != nil {
		return err
	}
	cfg.Concurrency = 1 // a local model would let the other jobs' time run out in its queue
	options := d.engineOptions()
	options.Embedded = true
	options.Quiet = true
	options.HTTP = d.address
	d.engine, err = engine.New(cfg, options)
	if err != nil {
		return err
	}
	var tasks []*task.Task
	for _, act := range d.script.Acts {
		t, err := act.Compile(d.engine.Env())
		if err != nil {
			return usage(err)
		}
		tasks = append(tasks, t)
	}
	return d.engine.Use(tasks...)
}

func (d *demoRun) play(ctx context.Context) error {
	d.printOpening()
	var tally jobfile.Tally
	show := func(row *jobfile.Row) error {
		tally.Add(row)
		if d.asJSON {
			return d.printJSON(row.Outcome)
		}
		d.printOutcome(row.Outcome)
		return nil
	}
	for i, act := range d.script.Acts {
		for _, scene := range act.Played(d.serve) {
			if err := d.engine.RunJobs(ctx, jobfile.Plan{Task: act.Task}, jobfile.Jobs(scene.Job()), 0, show); err != nil {
				return err
			}
			if err := d.correct(ctx, d.engine.Tasks()[i], scene); err != nil {
				return err
			}
		}
	}
	d.printClosing(&tally)
	return nil
}

// correct approves the scene's correction, if it has one, and waits until the worker has learnt it.
func (d *demoRun) correct(ctx context.Context, t *task.Task, scene demo.Scene) error {
	fix := scene.Correction
	if fix == nil {
		return nil
	}
	desk := review.NewDesk(d.engine.Store(), review.Config{})
	item, err := desk.Find(ctx, t.Name, scene.ID)
	if err != nil {
		return err
	}
	approval, err := desk.Approve(ctx, item, "demo", wire.Text(fix.Value), fix.Reason)
	if err != nil {
		return err
	}
	d.printCorrection(approval, item.Candidate)
	for ctx.Err() == nil && !slices.Contains(t.Learner.IDs(), scene.ID) {
		time.Sleep(5 * time.Millisecond)
	}
	return ctx.Err()
}
