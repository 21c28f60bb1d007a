package engine

import (
	"fmt"
	"path/filepath"
	"slices"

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

	// Next has the tasks that [Solo.Follow] has added, each after those that start it, and Files the files of all.
	Next  []*task.Task
	Files map[string]string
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
	return &Solo{Engine: e, Task: tasks[0], Files: map[string]string{tasks[0].Name: file}}, nil
}

// Follow adds the tasks that the task's results start, and those that theirs do.
func (s *Solo) Follow() error {
	if len(s.Task.Links) == 0 {
		return nil
	}
	tasks := []*task.Task{s.Task}
	for _, file := range s.Config().ChainFiles(s.Files[s.Task.Name])[1:] {
		loaded, err := s.compile(s.Env(), file)
		if err != nil {
			return err
		}
		tasks = append(tasks, loaded[0])
		s.Files[loaded[0].Name] = file
	}
	ordered, err := task.InChainOrder(tasks)
	if err != nil {
		return Usage(err)
	}
	s.Next = ordered[1:]
	return nil
}

// Chain returns the task, and then those of [Solo.Next].
func (s *Solo) Chain() []*task.Task { return append([]*task.Task{s.Task}, s.Next...) }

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

// Open puts the tasks in force, and connects to the broker at which their remote checks answer.
// The worker reads no stream and starts no next job: the command submits all that there is to do.
func (s *Solo) Open() error {
	var tasks []*task.Task
	for _, t := range s.Chain() {
		alone := *t
		alone.Source = nil
		alone.Links = nil
		tasks = append(tasks, &alone)
	}
	if err := s.Use(tasks...); err != nil {
		return err
	}
	i := slices.IndexFunc(tasks, func(t *task.Task) bool { return len(t.Definition.Remote) > 0 })
	if i < 0 {
		return nil
	}
	if s.Config().NATS.URL == "" {
		return Usagef("task %s has remote checks: say with --nats URL where their validators listen", tasks[i].Name)
	}
	return s.ConnectChecks()
}
