// Package repair gets a valid value out of an unreliable language model.
//
// [Run] calls the model, checks the reply, says what was wrong and asks again,
// within a budget. A value is returned as valid only when it passed every
// check. An outcome is final; an error means "later". The package knows no
// broker: it is durable through one callback, [Job.Save].
package repair

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/emend/emend/budget"
)

var (
	// ErrJob marks a job that can never run as it is, so trying later is of no use.
	ErrJob = errors.New("the job cannot run")

	// ErrCheck marks a [Check] that could not judge. The reply is kept in the
	// job's state, and is judged first when the job is run again.
	ErrCheck = errors.New("a check cannot judge now")

	// ErrTooLarge says that a [Check] can never judge a subject of
	// that size. The job ends as a fallback.
	ErrTooLarge = errors.New("too large to be checked")
)

// Job is one input to extract from.
type Job struct {
	Input Input

	// Budget replaces the task's, field by field.
	Budget budget.Limits

	// Model, unless nil, replaces the task's ladder.
	Model Model

	// State, unless nil, is resumed and kept current, so that a job that ended
	// in an error can be run again without paying twice.
	State *State

	// Save, unless nil, is called before each call, with State.InFlight set,
	// and before each long wait, without. Its error ends the run.
	Save func(ctx context.Context, s *State) error
}

// run is one job on its way through the loop.
type run struct {
	*State
	task   *Task
	job    Job
	steps  []Step
	limits budget.Limits
	first  *Request
}

// ending is an outcome on its way up from where it was decided.
type ending struct {
	reason Reason
	detail string
}

func (e *ending) Error() string { return e.detail }

// Run takes a job to its outcome. It returns an error when ctx ends, when a
// check or a model fails in a way that waiting may cure, and for an [ErrJob].
// Wrap the task's models with package pace to have 429s and outages waited out.
func Run(ctx context.Context, t *Task, job Job) (Outcome, error) {
	r, err := start(t, job)
	if err != nil {
		return Outcome{}, err
	}
	timed := ctx
	if !r.limits.Deadline.IsZero() {
		var cancel context.CancelFunc
		timed, cancel = context.WithDeadline(ctx, r.limits.Deadline)
		defer cancel()
	}
	out, err := r.loop(timed)
	if err == nil {
		return out, nil
	}
	if e, ok := errors.AsType[*ending](err); ok {
		return r.GiveUp(t, e.reason, e.detail), nil
	}
	if e, ok := errors.AsType[*budget.ExceededError](err); ok {
		return r.GiveUp(t, Reason(e.Limit), e.Detail), nil
	}
	if timed.Err() != nil && ctx.Err() == nil {
		return r.GiveUp(t, ReasonDeadline, "the deadline passed while the job was in progress"), nil
	}
	return Outcome{}, err
}

func start(t *Task, job Job) (*run, error) {
	r := &run{State: job.State, task: t, job: job, steps: t.Steps, limits: job.Budget.Or(t.Budget).Or(budget.Default())}
	if r.State == nil {
		r.State = new(State)
	}
	if job.Model != nil {
		r.steps = []Step{{Model: job.Model}}
	}
	if t.Output == nil || len(r.steps) == 0 {
		return nil, fmt.Errorf("%w: its task needs an output and a model", ErrJob)
	}
	for _, step := range r.steps {
		if r.limits.USD > 0 && step.Model.Profile().Price == nil {
			return nil, fmt.Errorf("%w: %w %q", ErrJob, budget.ErrNoPrice, step.Model.Profile().Name)
		}
	}
	var err error
	if r.first, err = t.FirstRequest(job.Input); err != nil {
		return nil, err
	}
	if r.InFlight == FirstCall {
		if c, err := r.plan(); err == nil {
			r.InFlight = c.reserved.Tokens()
		}
	}
	r.resume()
	return r, nil
}

func (r *run) ledger() *budget.Ledger { return &budget.Ledger{Limits: r.limits, Spent: r.Spent} }

func (r *run) loop(ctx context.Context) (Outcome, error) {
	for {
		for len(r.History) == r.Spent.Attempts {
			if err := r.ledger().Open(time.Now()); err != nil {
				return Outcome{}, err
			}
			if err := r.ask(ctx); err != nil {
				return Outcome{}, err
			}
		}
		v, err := r.judge(ctx)
		if err != nil {
			return Outcome{}, err
		}
		if len(v.Problems) > 0 {
			continue
		}
		if r.task.Flag != nil {
			if why := r.task.Flag(ctx, &Subject{Input: r.job.Input, Output: v.Value}); why != "" {
				return Outcome{}, &ending{ReasonFlagged, why}
			}
		}
		return r.accept(v), nil
	}
}
