package main

import (
	"cmp"
	"context"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/emend/emend/internal/config"
)

// service is what `worker` and `serve` share: an engine that runs until it is stopped.
type service struct {
	taskFiles   []string
	listen      string
	concurrency int

	// dataDir is empty for a worker, which keeps nothing on disk.
	dataDir string

	engine  *engine
	monitor *monitor
	hangup  chan os.Signal
}

func (s *service) flags(a *app, cmd *cobra.Command) {
	a.modelFlag(cmd)
	cmd.Flags().StringArrayVar(&s.taskFiles, "task", nil, "a task `FILE`, besides the config's; may be repeated")
	cmd.Flags().StringVar(&s.listen, "http", "", "the `ADDRESS` for the review page, metrics and probes (default the config's http.listen)")
	cmd.Flags().IntVar(&s.concurrency, "concurrency", 0, "most jobs in progress (default the config's, or 64)")
}

// prepare finds all that is wrong with config, tasks and port before anything is started.
func (s *service) prepare(a *app, cfg *config.Config, o engineOptions) (err error) {
	if s.concurrency < 0 {
		return usagef("--concurrency cannot be negative")
	}
	s.hangup = make(chan os.Signal, 1)
	signal.Notify(s.hangup, syscall.SIGHUP)
	cfg.HTTP.Listen, cfg.Concurrency = cmp.Or(s.listen, cfg.HTTP.Listen), cmp.Or(s.concurrency, cfg.Concurrency)
	s.monitor = a.newMonitor(cfg.HTTP.Listen, &o)
	if s.engine, err = a.newEngine(cfg, o); err != nil {
		return err
	}
	if err := s.load(cfg); err != nil {
		return err
	}
	return s.monitor.listen(cfg)
}

// load puts the tasks of cfg and of the flags in force.
func (s *service) load(cfg *config.Config) error {
	files, err := cfg.TaskFiles()
	if err != nil {
		return usage(err)
	}
	tasks, err := s.engine.compile(slices.Concat(files, s.taskFiles)...)
	if err != nil {
		return err
	}
	return s.engine.use(tasks...)
}

// attend runs beside the worker until ctx ends.
func (s *service) attend(ctx context.Context) error {
	e := s.engine
	if err := s.monitor.open(ctx, e, s.dataDir); err != nil {
		return err
	}
	e.app.log.Info().Int("tasks", len(*e.tasks.Load())).Msg("ready")
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-s.hangup:
			s.reload()
		}
	}
}

// reload reads the config again for its list of tasks. Its other keys need a restart.
func (s *service) reload() {
	e := s.engine
	cfg, err := config.Load(e.cfg.Path)
	if err == nil {
		err = s.load(cfg)
	}
	if s.monitor.reloaded(e, err); err != nil {
		e.app.log.Error().Err(err).Msg("the task files cannot be loaded; the old ones stay in force")
		return
	}
	e.app.log.Info().Int("tasks", len(*e.tasks.Load())).Msg("reloaded the task files")
}

func (s *service) close() { s.monitor.close() }
