package engine

import (
	"github.com/emend/emend/internal/config"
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
	e, err := New(cfg, o)
	if err != nil {
		return nil, err
	}
	tasks, err := e.compile(e.Env(), file)
	if err != nil {
		return nil, err
	}
	tasks[0].Source = nil
	return &Solo{Engine: e, Task: tasks[0]}, nil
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
