package consumer

import (
	"context"
	"errors"
	"time"

	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/recheck"
	"github.com/emend/emend/internal/remote"
	"github.com/emend/emend/internal/store"
	"github.com/emend/emend/repair"
)

// keepPrior writes the outcome that the job is to replace anew, if that stands, and reports whether it did.
func (j *job) keepPrior() (kept bool, err error) {
	if !mayStand(j.prior, j.msg.sent.Redo, j.whole) {
		return false, nil
	}
	t, _, err := j.assignment.prepare(j.whole, j.w.cfg.Limits)
	if err != nil {
		return false, badJob(err)
	}
	var prior *wire.Outcome
	err = j.w.persist(j.waitCtx, "reading an outcome", func() (err error) {
		prior, err = j.w.store.Outcomes.Load(j.waitCtx, j.prior)
		return err
	}, store.ErrNotFound)
	if err != nil {
		return false, store.IgnoreMissing(err) // it has been replaced or forgotten just now
	}
	if withdrawn, err := j.reuse.isWithdrawn(prior); withdrawn || err != nil {
		return false, err
	}
	job, err := j.readAsFor(prior)
	if job == nil {
		return false, err
	}
	next, err := standingOutcome(j.callCtx, t.Task, job, prior, j.checkpoint.isCondemned())
	if err != nil {
		return false, j.lane.stalled(time.Time{})
	}
	if next == nil {
		return false, nil
	}
	j.checkpoint.Answer = nil
	if !next.Decided() { // a model's value was not made under today's task
		j.outcome.reuseKey = ""
	}
	err = j.outcome.write(j.waitCtx, next, j.prior.Seq)
	if err == nil && next.Status == wire.StatusApproved && next.Reused == "" {
		j.w.store.Originals.Prefer(j.callCtx, next.Task, j.outcome.reuseKey, next.Key)
	}
	return true, ignoreLost(err)
}

// mayStand reports whether the outcome that a job is to replace comes before a model's answer:
// it is a reviewer's decision, or the job asks only for a recheck. Prior may be nil.
func mayStand(prior *store.Record, redo wire.Redo, job *wire.Job) bool {
	switch {
	case prior == nil:
		return false
	case !prior.Decided():
		return redo.Recheck > 0 && prior.Status() != repair.Fallback
	case prior.Status() == repair.Fallback && job.Retry != nil: // a reviewer asks for the model's answer
		return false
	}
	return !redo.ReplaceDecisions
}

// standingOutcome returns what takes the place of prior, of which [mayStand] holds, with no call:
// the same again under today's version, or a review item with a reviewer's value that fails today's
// checks. It returns nil if a model is to be asked after all.
//
// Crashing says that the job has killed workers, so that no check is run.
// An error means that a check could not judge now.
func standingOutcome(
	ctx context.Context, t *repair.Task, job *wire.Job, prior *wire.Outcome, crashing bool,
) (*wire.Outcome, error) {
	if !sameInput(prior, job) {
		return nil, nil
	}
	next := &wire.Outcome{
		ID: prior.ID, Key: prior.Key, Task: prior.Task, Meta: job.Meta,
		TaskVersion: t.Version, Fingerprint: job.Fingerprint(),
		Decision: prior.Decision, Earlier: prior.Earlier, Kept: prior.Kept, Rechecked: true,
		Reused: prior.Reused, Original: prior.Original,
		Outcome: repair.Outcome{Status: prior.Status, Value: prior.Value, Candidate: prior.Candidate},
	}
	if prior.Status == wire.StatusDiscarded {
		return next, nil
	}
	if prior.Decided() {
		next.Job = job.ToKeep(prior.ID, wire.Redo{})
	}

	v := unjudged("workers have died at checking this value")
	if !crashing {
		var err error
		v, err = judgeAgain(ctx, t, job.Document(), prior)
		if err != nil {
			return nil, err
		}
	}
	next.Evidence = job.Place(ctx, v.Evidence)
	next.Omitted = prior.Omitted
	next.Problems = v.Problems
	switch {
	case len(v.Problems) > 0 && !prior.Decided():
		return nil, nil
	case len(v.Problems) > 0:
		recheck.Outdate(next)
	case prior.Status == repair.Fallback: // the approved value fits again
		next.Status = wire.StatusApproved
		next.Value = prior.Candidate
		next.Candidate = nil
	}
	return next, nil
}

// sameInput reports whether prior is about the job's input, though perhaps under another inline task.
func sameInput(prior *wire.Outcome, job *wire.Job) bool {
	if prior.Job == nil {
		return prior.Fingerprint == job.Fingerprint()
	}
	before := wire.Job{Input: prior.Job.Input, Files: prior.Job.Files}
	now := wire.Job{Input: job.Input, Files: job.Files}
	return before.Fingerprint() == now.Fingerprint()
}

// judgeAgain is [recheck.Judge], where a check that breaks on this one value counts as a problem.
func judgeAgain(ctx context.Context, t *repair.Task, in repair.Input, o *wire.Outcome) (v repair.Verdict, err error) {
	defer func() {
		if recover() != nil {
			v, err = unjudged("a check panics on this value"), nil
		}
	}()
	v, err = recheck.Judge(ctx, t, in, o)
	_, onlyThisValue := errors.AsType[*remote.UnjudgedError](err)
	if onlyThisValue || errors.Is(err, repair.ErrTooLarge) || errors.Is(err, remote.ErrNoCaller) {
		return unjudged(err.Error()), nil
	}
	return v, err
}

func unjudged(why string) repair.Verdict {
	return repair.Verdict{Reading: repair.Reading{Problems: []repair.Problem{{Message: why}}}}
}
