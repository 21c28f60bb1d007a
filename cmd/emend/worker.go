package main

import (
	"cmp"

	"github.com/spf13/cobra"

	"github.com/emend/emend/internal/config"
	"github.com/emend/emend/internal/engine"
)

func (a *app) workerCommand() *cobra.Command {
	var flags serviceFlags
	cmd := &cobra.Command{
		Use:   "worker",
		Short: "Work on the jobs of an existing NATS server",
		Long: `Worker takes jobs for the config's tasks, and for the task "inline", from a NATS
server of version 2.11.8 or later. Start more workers to scale.

SIGTERM finishes the calls in flight and hands back all other jobs; a second
signal cuts those calls short. SIGHUP reloads the task files, models and spend caps.`,
		Example: `  emend worker --config emend.yaml
  emend worker --nats nats://127.0.0.1:4222 --task invoice.yaml --model gpt-4o-mini`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return flags.service(a).Work(cmd.Context()) },
	}
	flags.add(a, cmd)
	return cmd
}

// serviceFlags are the flags that `worker` and `serve` share.
type serviceFlags struct {
	taskFiles   []string
	listen      string
	concurrency int
}

func (f *serviceFlags) add(a *app, cmd *cobra.Command) {
	a.natsFlag(cmd)
	a.modelFlag(cmd)
	flags := cmd.Flags()
	flags.StringArrayVar(&f.taskFiles, "task", nil, "a task's `FILE` or name, besides the config's; may be repeated")
	flags.StringVar(&f.listen, "http", "",
		"the `ADDRESS` for the review page, the producers' API, metrics and probes (default the config's http.listen)")
	flags.IntVar(&f.concurrency, "concurrency", 0, "most jobs in progress (default the config's, or 64)")
}

func (f *serviceFlags) service(a *app) *engine.Service {
	s := &engine.Service{Options: a.engineOptions()}
	s.LoadConfig = func() (*config.Config, error) {
		if f.concurrency < 0 {
			return nil, usagef("--concurrency cannot be negative")
		}
		cfg, err := a.config()
		if err != nil {
			return nil, err
		}
		cfg.HTTP.Listen = cmp.Or(f.listen, cfg.HTTP.Listen)
		cfg.Concurrency = cmp.Or(f.concurrency, cfg.Concurrency)
		s.TaskFiles, err = taskFiles(cfg, f.taskFiles)
		return cfg, err
	}
	return s
}
