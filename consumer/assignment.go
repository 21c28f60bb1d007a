package consumer

import (
	"errors"
	"fmt"

	"github.com/emend/emend/budget"
	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/learn"
	"github.com/emend/emend/internal/store"
	"github.com/emend/emend/repair"
	"github.com/emend/emend/repair/pace"
	"github.com/emend/emend/repair/task"
)

// assignment is what a lane does with its messages.
type assignment struct {
	worker *Worker
	set    *taskSet

	// task is nil for the inline task.
	task *task.Task

	// follower is nil unless the task learns.
	follower *learn.Follower

	// models are those that its jobs may wait for. The first is called first.
	models []*pace.Model
}

func (w *Worker) assignments(s *taskSet) (map[store.Feed]*assignment, error) {
	byFeed := map[store.Feed]*assignment{}
	for _, t := range s.tasks {
		a := &assignment{worker: w, set: s, task: t}
		if t.Learner != nil {
			a.follower = learn.NewFollower(w.store, t, judgeAgain)
		}
		for _, step := range t.Steps {
			a.models = append(a.models, w.paced(step.Model))
		}
		byFeed[store.Feed{Task: t.Name}] = a
		if from := t.Source; from != nil {
			byFeed[store.Feed{Task: t.Name, Stream: from.Stream, Subject: from.Subject, OnlyNew: from.OnlyNew}] = a
		}
	}
	if s.inline != nil {
		model, err := s.env.Model("")
		if err != nil {
			return nil, err
		}
		models := []*pace.Model{w.paced(model)}
		byFeed[store.Feed{Task: wire.InlineTask}] = &assignment{worker: w, set: s, models: models}
	}
	return byFeed, nil
}

func (a *assignment) version() string {
	if a.task == nil {
		return ""
	}
	return a.task.Version
}

// paced returns the model if it is paced, and otherwise one that paces it.
func (w *Worker) paced(m repair.Model) *pace.Model {
	if paced, ok := m.(*pace.Model); ok {
		return paced
	}
	return w.fleet.Model(pace.Endpoint{Model: m, Key: "unpaced " + m.Profile().Name})
}

// prepare returns a job as the loop takes it. An error makes it a bad job.
func (a *assignment) prepare(job *wire.Job, ceiling budget.Limits) (*task.Task, repair.Job, error) {
	run := repair.Job{Input: job.Document(), Files: job.Files, ID: string(job.ID), Meta: job.Meta}
	t, err := a.taskOf(job)
	if err != nil {
		return nil, run, err
	}
	run.Model, err = a.modelOf(job)
	if err != nil {
		return nil, run, err
	}
	run.Budget, err = job.Limits(t.Budget, ceiling)
	if err != nil {
		return nil, run, err
	}
	return a.withCaller(t, job), run, nil
}

func (a *assignment) taskOf(job *wire.Job) (*task.Task, error) {
	bringsTask := job.Task != nil && string(job.Task) != "null"
	switch {
	case a.task != nil && bringsTask:
		return nil, errors.New(`only a job of the task "inline" can bring its own "task"`)
	case a.task != nil:
		return a.task, nil
	case !bringsTask:
		return nil, errors.New(`a job of the task "inline" needs its definition, such as "task": {"schema": …}`)
	}
	return a.set.inline.Compile(job.Task)
}

// modelOf returns the model that a job names, or nil.
func (a *assignment) modelOf(job *wire.Job) (repair.Model, error) {
	if job.Model == "" {
		return nil, nil
	}
	if a.set.env.Model == nil {
		return nil, errors.New("this worker does not let a job name its model")
	}
	model, err := a.set.env.Model(job.Model)
	if err != nil {
		return nil, fmt.Errorf("model: %w", err)
	}
	return model, nil
}
