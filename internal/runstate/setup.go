package runstate

import (
	"context"
	"errors"
	"reflect"
	"slices"

	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/config"
	"github.com/emend/emend/internal/recheck"
	"github.com/emend/emend/repair"
	"github.com/emend/emend/repair/task"
)

// Setup is the task and the models of a run: all that its answers depend on besides the row.
type Setup struct {
	Task *task.Task

	// Settings is a digest of how the models are called.
	Settings string

	// Failovers names the models that others fail over to.
	Failovers []string
}

// NewSetup describes a task under a config.
func NewSetup(t *task.Task, cfg *config.Config) Setup {
	s := Setup{Task: t, Settings: cfg.Identity()}
	for _, model := range cfg.Models {
		s.Failovers = append(s.Failovers, model.Failover...)
	}
	return s
}

// isUpToDate reports whether a saved outcome of a job's input can go to the output as it is.
// If a decision cannot, the worker judges it anew; it asks no model.
func (s Setup) isUpToDate(ctx context.Context, o *wire.Outcome, job *wire.Job) (bool, error) {
	if o.TaskVersion != s.Task.Version {
		return false, nil
	}
	reviewed := o.Decision != nil // and so made with the model and the budget that the reviewer chose
	if !reviewed && !s.isFromOwnModels(o, job) {
		return false, nil
	}
	if !o.Decided() && !s.meetsThreshold(o) {
		return false, nil
	}
	if o.Kind() != wire.Results {
		return reviewed || sameLimits(o.Job, job) && !s.mayNowSee(o), nil
	}
	job, err := recheck.WithText(ctx, new(repair.State), job, o)
	if job == nil { // a scan, which passed this version's checks on its transcript
		return err == nil, err
	}
	// The version does not cover remote checks, or what a later release has learnt to refuse.
	verdict, err := recheck.Judge(ctx, s.Task.Task, job.Document(), o)
	if errors.Is(err, repair.ErrTooLarge) {
		return false, nil
	}
	return len(verdict.Problems) == 0, err
}

// mayNowSee says that a job got no call for pages that a model of the task may since have been declared to take.
func (s Setup) mayNowSee(o *wire.Outcome) bool {
	hasVision := func(step repair.Step) bool { return step.Model.Profile().Vision }
	refusedPages := o.Reason == repair.ReasonUnreadable && o.HasFiles() && o.Job.Read != nil && o.Usage.Tokens() == 0
	return refusedPages && slices.ContainsFunc(s.Task.Steps, hasVision)
}

// meetsThreshold says that today's confidence, which the task's version leaves
// out, would publish a result too, and would pass over all that a review item did.
func (s Setup) meetsThreshold(o *wire.Outcome) bool {
	c := s.Task.Confidence
	isSure := func(a repair.Attempt) bool { return c == nil || a.Confidence != nil && *a.Confidence >= c.Min }
	if o.Reason == repair.ReasonUnsure {
		return !slices.ContainsFunc(o.History, isSure)
	}
	return o.Status == repair.Fallback || recheck.IsSure(s.Task.Task, repair.Job{}, o)
}

// mayGoTo reports whether an outcome may go to a job of the same input, as far as their ids and meta go.
func (s Setup) mayGoTo(o *wire.Outcome, job *wire.Job) bool {
	sameScope := s.Task.Scope(o.Meta) == s.Task.Scope(job.Meta)
	if o.ID == string(job.ID) {
		return sameScope || o.Decided()
	}
	return sameScope && (s.Task.Reuses() || o.Decided())
}

// isFromOwnModels says that an outcome is from the models that the job would call, and not from those of a `serve`.
func (s Setup) isFromOwnModels(o *wire.Outcome, job *wire.Job) bool {
	if o.Reused != "" {
		return s.mayCall(o.AnsweredBy(), job)
	}
	foreign := func(a repair.Attempt) bool { return !s.mayCall(a.Model, job) }
	return !slices.ContainsFunc(o.History, foreign)
}

func (s Setup) mayCall(model string, job *wire.Job) bool {
	if slices.Contains(s.Failovers, model) {
		return true
	}
	if job.Model != "" {
		return model == job.Model
	}
	return slices.ContainsFunc(s.Task.Steps, func(step repair.Step) bool { return step.Model.Profile().Name == model })
}

// sameLimits says that a job would fall back as it did.
func sameLimits(was, is *wire.Job) bool {
	if was == nil {
		return true
	}
	return was.Model == is.Model && was.Deadline.Equal(is.Deadline) && reflect.DeepEqual(was.Budget, is.Budget)
}
