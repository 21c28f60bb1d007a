package engine

import (
	"reflect"
	"slices"

	"github.com/emend/emend/internal/config"
	"github.com/emend/emend/repair/pace"
	"github.com/emend/emend/repair/task"
)

// setup is what a reload replaces. It does not change once it is in force.
type setup struct {
	cfg    *config.Config
	models *config.Models
	env    task.Env
	tasks  []*task.Task

	// moreFiles are the task files that were given beside the config's.
	moreFiles []string
}

func (e *Engine) caps(cfg *config.Config) pace.Caps {
	return pace.Caps{Total: e.options.Total, Hour: cfg.Spend.Hour, Day: cfg.Spend.Day}
}

// newSetup makes the models of cfg. Models that are given are kept, with what they have learnt of their providers.
func (e *Engine) newSetup(cfg *config.Config, models *config.Models) (_ *setup, err error) {
	if models == nil {
		models, err = cfg.BuildModels(e.worker.Fleet(), e.monitor.wrap)
		if err != nil {
			return nil, Usage(err)
		}
	}
	s := &setup{cfg: cfg, models: models, env: task.Env{Remote: e.remote.Check, Ceiling: cfg.Ceiling()}}
	if len(cfg.Models) > 0 {
		s.env.Model = models.Get
		s.env.Settings = cfg.Settings()
	}
	if err := models.Unpriced(e.caps(cfg)); err != nil {
		return nil, Usage(err)
	}
	if e.options.NoCalls {
		return s, nil
	}
	if len(cfg.Models) == 0 {
		return nil, Usage(config.ErrNoModel)
	}
	return s, Usage(models.MissingKeys())
}

// compile loads task files, and logs what in them would be ignored.
func (e *Engine) compile(env task.Env, files ...string) ([]*task.Task, error) {
	tasks, err := config.LoadTasks(files, env)
	for _, t := range tasks {
		for _, warning := range t.Warnings {
			e.log.Warn().Str("task", t.Name).Msg(warning)
		}
	}
	return tasks, Usage(err)
}

// use puts a setup in force, with these tasks.
func (e *Engine) use(s setup, tasks []*task.Task) error {
	if err := e.worker.SetTasks(s.env, tasks...); err != nil {
		return Usage(err)
	}
	s.tasks = tasks
	e.setup.Store(&s)
	return nil
}

// load puts a setup in force, with the tasks of its config and of further files.
func (e *Engine) load(s *setup, moreFiles []string) error {
	files, err := s.cfg.TaskFiles()
	if err != nil {
		return Usage(err)
	}
	tasks, err := e.compile(s.env, slices.Concat(files, moreFiles)...)
	if err != nil {
		return err
	}
	loaded := *s
	loaded.moreFiles = moreFiles
	return e.use(loaded, tasks)
}

// readTasks returns the tasks as their files are now, and puts nothing in force.
func (e *Engine) readTasks() ([]*task.Task, error) {
	s := e.setup.Load()
	files, err := s.cfg.TaskFiles()
	if err != nil {
		return nil, err
	}
	return config.LoadTasks(slices.Concat(files, s.moreFiles), s.env)
}

// reload puts the models, spend caps and tasks of a newer config in force, wholly or not at all.
func (e *Engine) reload(newer *config.Config, moreFiles []string) error {
	old := e.setup.Load()
	cfg := old.cfg.Reloaded(newer)
	var kept *config.Models
	if reflect.DeepEqual(cfg.Models, old.cfg.Models) {
		kept = old.models
	}
	s, err := e.newSetup(cfg, kept)
	if err == nil {
		err = e.load(s, moreFiles)
	}
	if err != nil {
		old.models.RestoreLimits()
		return err
	}
	e.worker.Fleet().SetCaps(e.caps(cfg))
	if kept == nil {
		old.models.Close()
		e.worker.Fleet().Resume() // what held a model may just have been mended
	}
	return nil
}
