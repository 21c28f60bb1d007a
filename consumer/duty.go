package consumer

import (
	"errors"
	"fmt"

	"github.com/emend/emend/budget"
	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/store"
	"github.com/emend/emend/repair"
	"github.com/emend/emend/repair/task"
)

// duty is what a lane does with its messages.
type duty struct {
	set *taskSet

	// task is nil for the inline task.
	task *task.Task

	// models are those that its jobs may wait for. The first is called first.
	models []repair.Model
}

func (s *taskSet) duties() (map[store.Feed]*duty, error) {
	duties := map[store.Feed]*duty{}
	for _, t := range s.tasks {
		d := &duty{set: s, task: t}
		for _, step := range t.Steps {
			d.models = append(d.models, step.Model)
		}
		duties[store.Feed{Task: t.Name}] = d
		if from := t.Source; from != nil {
			duties[store.Feed{Task: t.Name, Stream: from.Stream, Subject: from.Subject, OnlyNew: from.OnlyNew}] = d
		}
	}
	if s.inline != nil {
		model, err := s.env.Model("")
		if err != nil {
			return nil, err
		}
		duties[store.Feed{Task: wire.InlineTask}] = &duty{set: s, models: []repair.Model{model}}
	}
	return duties, nil
}

func (d *duty) version() string {
	if d.task == nil {
		return ""
	}
	return d.task.Version
}

// prepare returns a job as the loop takes it. An error makes it a bad job.
func (d *duty) prepare(job *wire.Job, ceiling budget.Limits) (t *task.Task, run repair.Job, err error) {
	switch defined := job.Task != nil && string(job.Task) != "null"; {
	case d.task != nil && defined:
		return nil, run, errors.New(`only a job of the task "inline" can bring its own "task"`)
	case d.task != nil:
		t = d.task
	case !defined:
		return nil, run, errors.New(`a job of the task "inline" needs its definition, such as "task": {"schema": …}`)
	default:
		if t, err = d.set.inline.Compile(job.Task); err != nil {
			return nil, run, err
		}
	}
	if job.Model != "" {
		if d.set.env.Model == nil {
			return nil, run, errors.New("this worker does not let a job name its model")
		}
		if run.Model, err = d.set.env.Model(job.Model); err != nil {
			return nil, run, fmt.Errorf("model: %w", err)
		}
	}
	own, err := job.Budget.Limits()
	if err = errors.Join(err, own.Within(ceiling)); err != nil {
		return nil, run, err
	}
	own.Deadline = job.Deadline
	run.Input, run.Budget = job.Document(), own.Or(t.Budget).Or(budget.Default()).Capped(ceiling)
	return t, run, nil
}
