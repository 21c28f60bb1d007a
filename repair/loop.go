// Package repair gets a valid value out of an unreliable language model.
//
// The loop is a step function. [Task.Next] judges what a job has received and
// says which calls to make, or gives the outcome; [State.Receive] books how a
// call ended. Neither calls a model or waits, so a job can be saved between any
// two steps and go on elsewhere. [Run] drives a job from start to end.
//
// A value is returned as valid only when it passed every check. An outcome is
// final; an error means "later".
package repair

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"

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

	// Files are read, and their text follows that of Input.
	Files []File

	// ID and Meta, a JSON object, are optional. [Task.Recall] reads them.
	ID   string
	Meta json.RawMessage

	// Budget replaces the task's, field by field.
	Budget budget.Limits

	// Model, unless nil, replaces the task's ladder.
	Model Model

	// InBatches has calls planned for [BatchModel.InBatches], where a model has that. [Run] cannot make those.
	InBatches bool

	// State is resumed and kept current, so that a job that ended in an error
	// can be run again without paying twice. [Run] also takes nil.
	State *State

	// shown is nil unless the requests have pictures.
	shown *shown
}

// WithDeadline returns a context that ends at the job's deadline, if it has one.
func (j *Job) WithDeadline(ctx context.Context) (context.Context, context.CancelFunc) {
	if j.Budget.Deadline.IsZero() {
		return ctx, func() {}
	}
	return context.WithDeadline(ctx, j.Budget.Deadline)
}

// run is a job under its task, for the length of one [Task.Next].
type run struct {
	*State
	task   *Task
	job    Job
	steps  []Step
	limits budget.Limits

	// whole is nil unless this is a branch, and then the state of its job.
	whole *State
}

// ending is a fallback on its way up from where it was decided.
type ending struct {
	reason Reason
	detail string
}

func (e *ending) Error() string { return e.detail }

// Next takes a job one step on: it judges the reply that has come, if any, and
// returns either the outcome or the calls to make. It calls no model.
//
// Mark each call with [State.Send] before it goes out, and hand its end to
// [State.Receive]. Until then Next returns nothing more. The budget covers all
// the calls at once, so they may be made side by side. A call that was not
// sent is planned anew by the next Next. An error is an [ErrJob] or an [ErrCheck].
func (t *Task) Next(ctx context.Context, job Job) ([]Call, *Outcome, error) {
	if len(job.Files) > 0 {
		return t.nextWithFiles(ctx, job)
	}
	r, err := newRun(t, job)
	if err != nil {
		return nil, nil, err
	}
	if r.awaitsCall() {
		return nil, nil, nil
	}
	r.Pending = nil
	out, err := r.step(ctx)
	if out != nil || err != nil {
		r.Pending = nil
	}
	return r.Pending, out, err
}

// step returns the outcome, or else leaves at least one call pending.
func (r *run) step(ctx context.Context) (*Outcome, error) {
	out, err := r.advance(ctx)
	if e, ok := errors.AsType[*ending](err); ok {
		return new(r.giveUp(e.reason, e.detail)), nil
	}
	if e, ok := errors.AsType[*budget.ExceededError](err); ok {
		return new(r.giveUp(Reason(e.Limit), e.Detail)), nil
	}
	return out, err
}

// advance reads the input whole for as long as that can succeed, and from then on in parts.
func (r *run) advance(ctx context.Context) (*Outcome, error) {
	length := len(r.job.Input.Text)
	if r.Parts != nil || r.isKnownTooLong() && r.startParts(length) {
		return r.readParts(ctx)
	}
	wasTooLarge := r.Failed != nil && r.Failed.Reason == ReasonTooLarge
	out, err := r.decide(ctx)
	_, hasEnded := errors.AsType[*ending](err)
	goesOn := out == nil && err == nil
	isCutOff := goesOn && r.keepsBeingCutOff()
	switch {
	case (wasTooLarge && hasEnded || isCutOff) && r.startParts(smaller(length, isCutOff)):
		return r.readParts(ctx)
	case isCutOff && r.isDivisiblePart():
		return nil, &ending{ReasonTooLarge, "the reply keeps being cut off"}
	case goesOn && r.Pending == nil:
		return nil, r.plan()
	}
	return out, err
}

// giveUp ends the job as a fallback. One that has an unsure value goes to review
// as that, whatever stopped the next model, unless it has been flagged since.
func (r *run) giveUp(reason Reason, detail string) Outcome {
	if r.hasUnsureValue() && reason != ReasonFlagged {
		return r.giveUpUnsure(reason, detail)
	}
	return r.GiveUp(r.task, reason, detail)
}

func newRun(t *Task, job Job) (*run, error) {
	job.Budget = t.limitsOf(job)
	r := &run{State: job.State, task: t, job: job, steps: t.Steps, limits: job.Budget}
	if job.Model != nil {
		r.steps = []Step{{Model: job.Model}}
	}
	if job.InBatches {
		r.steps = inBatches(r.steps)
	}
	if t.Output == nil || len(r.steps) == 0 {
		return nil, fmt.Errorf("%w: its task needs an output and a model", ErrJob)
	}
	for _, step := range r.steps {
		if r.limits.USD > 0 && step.Model.Profile().Price == nil {
			return nil, fmt.Errorf("%w: %w %q", ErrJob, budget.ErrNoPrice, step.Model.Profile().Name)
		}
	}
	r.limitAttempts()
	return r, nil
}

// stepOf returns the place in the ladder of the attempt with an index.
func (r *run) stepOf(attempt int) int { return min(max(attempt, r.Floor), len(r.steps)-1) }

func (t *Task) limitsOf(job Job) budget.Limits { return job.Budget.Or(t.Budget).Or(budget.Default()) }

// decide acts on what the job has received since the last step. It returns a
// valid outcome, an [ending] or another error, or nothing if another call is needed.
func (r *run) decide(ctx context.Context) (*Outcome, error) {
	if r.InFlight == unknownFirstCall {
		r.loseFirstCall()
	}
	if r.Failed != nil && !r.hasValidValue() { // a vote that fails only ends the voting
		if err := r.getPastFailure(); err != nil {
			return nil, err
		}
	}
	timed, cancel := r.job.WithDeadline(ctx)
	defer cancel()
	out, err := r.judgeReplies(timed)
	return out, endIfLate(ctx, timed, err)
}

// endIfLate turns the error of a check into the job's [ending] if the deadline, which timed has, has caused it.
func endIfLate(ctx, timed context.Context, err error) error {
	pastDeadline := timed.Err() != nil && ctx.Err() == nil
	if errors.Is(err, ErrCheck) && pastDeadline {
		return &ending{ReasonDeadline, "the deadline passed while the job was in progress"}
	}
	return err
}

// judgeReplies judges the replies that are not yet attempts: the newest, or all
// of them if the task has changed since they came.
func (r *run) judgeReplies(ctx context.Context) (*Outcome, error) {
	if r.TaskVersion != r.task.Version {
		if err := r.adoptTask(ctx); err != nil {
			return nil, err
		}
	}
	if len(r.History) > r.Spent.Attempts {
		v, err := r.judge(ctx)
		if err != nil || len(v.Problems) > 0 {
			return nil, err
		}
		if r.task.Confidence == nil {
			return r.acceptUnlessFlagged(ctx, v)
		}
	}
	if r.task.Confidence == nil || !r.hasValidValue() {
		return nil, nil
	}
	return r.weigh(ctx)
}

// acceptUnlessFlagged returns the outcome for a value that is valid and sure, unless the task flags it.
func (r *run) acceptUnlessFlagged(ctx context.Context, v Verdict) (*Outcome, error) {
	if model := r.uncalibratedModel(); model != "" {
		return nil, &ending{ReasonUnsure, "the task's calibration does not cover this answer of the model " + model}
	}
	if r.task.Flag != nil {
		why := r.task.Flag(ctx, &Subject{Input: r.job.Input, Output: v.Value})
		if why != "" {
			return nil, &ending{ReasonFlagged, why}
		}
	}
	out := r.accept(v)
	if c := r.task.Confidence; c != nil && c.KeepUnsure {
		copy(out.History, r.Scoring.EarlierHistory)
	}
	return &out, nil
}

// uncalibratedModel names a model behind the job's value that its task's promise does not hold for, if there is one.
func (r *run) uncalibratedModel() string {
	if !r.task.MakesPromise() {
		return ""
	}
	answers, _ := r.partReplies()
	if r.Parts == nil {
		answers = r.History[len(r.History)-1:]
	}
	for _, a := range answers {
		if !r.task.IsOwnAnswer(r.job, a.Model) {
			return cmp.Or(a.Model, "that has no name")
		}
	}
	return ""
}

// adoptTask forgets what another version of the task made of the replies. It
// judges all but the newest again, which is left to the caller. What was spent stays spent.
func (r *run) adoptTask(ctx context.Context) error {
	r.Last = nil
	r.Best = nil
	r.Floor = 0
	r.dropOutdatedNeighbors()
	r.Spent.Attempts = max(len(r.History)-1, 0)
	for i := range r.Spent.Attempts {
		if _, err := r.judgeAttempt(ctx, i); errors.Is(err, ErrCheck) {
			return err
		}
	}
	r.TaskVersion = r.task.Version
	return nil
}
