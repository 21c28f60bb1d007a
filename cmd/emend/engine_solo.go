package main

import (
	"github.com/spf13/cobra"

	"github.com/emend/emend/internal/config"
	"github.com/emend/emend/repair/pace"
	"github.com/emend/emend/repair/task"
)

// soloEngine is an engine for one task file on a server of its own, as `run` and `eval` have it.
type soloEngine struct {
	*engine
	task    *task.Task
	monitor *monitor
}

// soloFlags are the flags that a [soloEngine] reads.
func (a *app) soloFlags(cmd *cobra.Command) {
	a.modelFlag(cmd)
	cmd.Flags().StringVar(&a.natsURL, "nats", "", "the NATS `URL` at which the task's remote checks answer")
}

// newSoloEngine compiles the task on an engine from build, which is [app.newEngine] or [app.buildEngine].
func (a *app) newSoloEngine(cfg *config.Config, file string, total pace.Cap, build func(*config.Config, engineOptions) (*engine, error)) (_ *soloEngine, err error) {
	cfg.NATS.MaxJobsBytes, cfg.NATS.MaxOutcomesBytes, cfg.NATS.ResultTTL = 0, 0, 0 // those are for the shared broker
	o := engineOptions{embedded: true, quiet: true, total: total}
	e := &soloEngine{monitor: a.newMonitor("", &o)}
	if e.engine, err = build(cfg, o); err != nil {
		return nil, err
	}
	tasks, err := e.compile(file)
	if err != nil {
		return nil, err
	}
	e.task = tasks[0]
	e.task.Source = nil
	return e, nil
}

// open puts the task in force, and connects to the broker at which its remote checks answer.
func (e *soloEngine) open() (err error) {
	if err := e.use(e.task); err != nil || len(e.task.Definition.Remote) == 0 {
		return err
	}
	if e.cfg.NATS.URL == "" {
		return usagef("task %s has remote checks: say with --nats URL where their validators listen", e.task.Name)
	}
	e.remote.Conn, err = e.app.connect(e.cfg)
	return err
}

func (e *soloEngine) close() {
	e.remote.Conn.Close()
	e.monitor.close()
}
