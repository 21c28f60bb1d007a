package engine

import (
	"fmt"
	"path/filepath"

	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/config"
	"github.com/emend/emend/internal/fileboard"
	"github.com/emend/emend/internal/runstate"
	"github.com/emend/emend/repair/pace"
	"github.com/emend/emend/repair/task"
)

// Solo is an engine for one task file on a server of its own, as `run` and `eval` have it.
type Solo struct {
	*Engine
	Task *task.Task
}

// NewSolo compiles the task file. The task may be changed until [Solo.Open].
func NewSolo(cfg *config.Config, file string, o Options) (*Solo, error) {
	// These are for the shared broker.
	cfg.NATS.MaxJobsBytes = 0
	cfg.NATS.MaxOutcomesBytes = 0
	cfg.NATS.ResultTTL = 0

	o.Embedded = true
	o.Quiet = true
	o.ownJobs = true
	if err := o.shareSpendingAmongRuns(cfg); err != nil {
		return nil, err
	}
	e, err := New(cfg, o)
	if err != nil {
		return nil, err
	}
	env := e.Env()
	env.Calibrating = o.Calibrating
	tasks, err := e.compile(env, file)
	if err != nil {
		return nil, err
	}
	tasks[0].Source = nil
	return &Solo{Engine: e, Task: tasks[0]}, nil
}

// shareSpendingAmongRuns has the hourly and daily caps of a config cover all of
// the user's runs with it, each of which has a broker of its own.
func (o *Options) shareSpendingAmongRuns(cfg *config.Config) error {
	if o.NoCalls || (cfg.Spend.Hour == pace.Cap{} && cfg.Spend.Day == pace.Cap{}) {
		return nil
	}
	path, err := filepath.Abs(cfg.Path)
	if err != nil {
		return err
	}
	board, err := fileboard.Open(runstate.CachePath("spend-" + wire.Key(path)[:12] + ".json"))
	if err != nil {
		return fmt.Errorf("the spend caps need a file that all runs share: %w", err)
	}
	o.spendBoard = board
	return nil
}

// Open puts the task in force, and connects to the broker at which its remote checks answer.
func (s *Solo) Open() error {
	if err := s.Use(s.Task); err != nil {
		return err
	}
	if len(s.Task.Definition.Remote) == 0 {
		return nil
	}
	if s.Config().NATS.URL == "" {
		return Usagef("task %s has remote checks: say with --nats URL where their validators listen", s.Task.Name)
	}
	return s.ConnectChecks()
}
