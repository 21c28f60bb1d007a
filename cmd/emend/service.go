package main

import (
	"cmp"
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/emend/emend/internal/config"
)

// service is what `worker` and `serve` share: an engine that runs until it is stopped.
type service struct {
	taskFiles   []string
	listen      string
	concurrency int

	engine *engine
	reload chan os.Signal
}

func (s *service) flags(a *app, cmd *cobra.Command) {
	a.modelFlag(cmd)
	cmd.Flags().StringArrayVar(&s.taskFiles, "task", nil, "a task `FILE`, besides the config's; may be repeated")
	cmd.Flags().StringVar(&s.listen, "http", "", "the `ADDRESS` for the review page, metrics and probes (default the config's http.listen)")
	cmd.Flags().IntVar(&s.concurrency, "concurrency", 0, "most jobs in progress (default the config's, or 64)")
}

// prepare finds all that is wrong with config and tasks before anything is started.
func (s *service) prepare(a *app, cfg *config.Config, o engineOptions) (err error) {
	if s.concurrency < 0 {
		return usagef("--concurrency cannot be negative")
	}
	cfg.HTTP.Listen, cfg.Concurrency = cmp.Or(s.listen, cfg.HTTP.Listen), cmp.Or(s.concurrency, cfg.Concurrency)
	if s.engine, err = a.newEngine(cfg, o); err != nil {
		return err
	}
	if err := s.engine.load(s.taskFiles); err != nil {
		return err
	}
	s.reload = make(chan os.Signal, 1)
	signal.Notify(s.reload, syscall.SIGHUP)
	return nil
}

// attend runs beside the worker until ctx ends.
func (s *service) attend(ctx context.Context) error {
	e := s.engine
	e.app.log.Info().Int("tasks", len(*e.tasks.Load())).Msg("ready")
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-s.reload:
			if err := e.load(s.taskFiles); err != nil {
				e.app.log.Error().Err(err).Msg("the task files cannot be loaded; the old ones stay in force")
			} else {
				e.app.log.Info().Int("tasks", len(*e.tasks.Load())).Msg("reloaded the task files")
			}
		}
	}
}

func (s *service) close() {}
