package consumer

import (
	"errors"
	"time"

	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/recheck"
	"github.com/emend/emend/internal/store"
	"github.com/emend/emend/repair"
	"github.com/emend/emend/repair/task"
)

// reuse finds a job the answer of an equal one.
//
// Each job offers itself as the original for its input, without waiting. For a new input the offer is accepted, and
// that is all. Otherwise the job looks the original up, and copies its result, waits for it, or takes its place.
type reuse struct {
	*job

	// task and run are the job as the loop would take it. They are set only if the offer was not accepted.
	task *task.Task
	run  repair.Job

	// self is the entry that names this job. It is empty for a job that has made no offer.
	self  store.Original
	offer store.Offer

	// passedOver is the entry of an original that has fallen back, or is too slow for this job.
	// The job replaces it once it has a result.
	passedOver *store.Original
}

// makeOffer comes after the claim, so that whoever finds the entry finds the claim.
func (r *reuse) makeOffer() {
	if r.checkpoint.isSuspect() {
		return
	}
	id := r.msg.id
	key := r.assignment.reuseKey(r.whole, id.Fingerprint)
	if key == "" {
		return
	}
	r.self = store.Original{Task: id.Task, ReuseKey: key, Key: id.Key, Seq: r.msg.Meta.Sequence.Stream, After: id.After}
	r.outcome.reuseKey = key
	r.offer = r.w.store.Originals.Offer(r.self)
}

// reuseKey is empty for a job whose task does not reuse answers, and for a bad job.
func (a *assignment) reuseKey(job *wire.Job, fingerprint string) string {
	t, err := a.taskOf(job)
	if err != nil || !t.Reuses() {
		return ""
	}
	model, err := a.modelOf(job)
	if err != nil {
		return ""
	}
	return t.ReuseKey(a.set.env, model, job.Meta, fingerprint)
}

// findAnswer returns the job's outcome if an equal job has paid for it, and nil if the job is to ask a model.
func (r *reuse) findAnswer() (copied *wire.Outcome, err error) {
	if r.self.ReuseKey == "" || r.offer.Accepted(r.waitCtx) {
		return nil, nil
	}
	r.task, r.run, err = r.assignment.prepare(r.whole, r.w.cfg.Limits)
	if err != nil {
		return nil, badJob(err)
	}
	for {
		copied, err = r.lookUp()
		if !errors.Is(err, errLookAgain) {
			return copied, err
		}
	}
}

// errLookAgain says that the entry or its job has changed.
var errLookAgain = errors.New("the original has changed")

func (r *reuse) lookUp() (*wire.Outcome, error) {
	began := time.Now()
	var original *store.Original
	err := r.w.persist(r.waitCtx, "looking for an equal job", func() (err error) {
		original, err = r.w.store.Originals.Get(r.waitCtx, r.self.Task, r.self.ReuseKey)
		return store.IgnoreMissing(err)
	})
	switch {
	case err != nil:
		return nil, err
	case original == nil:
		return nil, r.replace(0)
	case original.Key == r.self.Key && original.Seq == r.self.Seq:
		return nil, nil
	case original.Key == r.self.Key: // for an earlier message
		return nil, r.replace(original.Revision)
	}

	record, progress, err := r.inspect(original)
	switch {
	case err != nil:
		return nil, err
	case progress == store.InBatches && !r.mayUseBatches(r.run.Budget.Deadline):
		r.passedOver = original
		return nil, nil
	case progress == store.UnderWay || progress == store.InBatches:
		return nil, r.waitFor(original, time.Since(began))
	case progress == store.Interrupted && r.mayAwaitResuming():
		return nil, &wait{delay: resumeLook}
	case record == nil || record.ReuseKey() != r.self.ReuseKey || r.isStale(record):
		return nil, r.replace(original.Revision)
	case hasFailed(record):
		// The equal jobs go side by side. One after the other, an input that always fails would hold them all up.
		r.passedOver = original
		return nil, nil
	case wire.KindOf(record.Status()) != wire.Results:
		return nil, r.replace(original.Revision)
	case !r.mayCopy():
		return nil, nil
	}
	copied, err := r.copyOf(record)
	onlyThisCallerMayObject := record.Decided() && r.whole.Validator != nil
	if copied != nil || err != nil || onlyThisCallerMayObject {
		return copied, err
	}
	return nil, r.replace(original.Revision)
}

// inspect returns the original's current outcome, if it has one and is not under way.
func (r *reuse) inspect(original *store.Original) (record *store.Record, progress store.Progress, err error) {
	err = r.w.persist(r.waitCtx, "looking at an equal job", func() (err error) {
		record, progress, err = r.w.store.Originals.Outcome(r.waitCtx, original, r.msg.id.Fingerprint)
		return store.IgnoreMissing(err)
	})
	return record, progress, err
}

// hasFailed reports whether an outcome is a fallback that no reviewer has had a hand in.
func hasFailed(record *store.Record) bool {
	return record.Status() == repair.Fallback && !record.Decided() && record.Reason() != wire.ReasonReopened
}

// isStale reports whether the job has been told to ignore an outcome. One that is done anew takes nothing that is
// older than what it had. A reviewer's decision stands, as it would for the job itself.
func (r *reuse) isStale(record *store.Record) bool {
	redo := r.msg.sent.Redo
	if record.Decided() {
		return redo.ReplaceDecisions
	}
	return record.Seq <= max(redo.Stale, r.msg.id.After)
}

// isWithdrawn reports whether an outcome is the copy of an approval that its original no longer has.
// If the original is gone, or has another input now, nothing speaks against the copy.
func (r *reuse) isWithdrawn(copied *wire.Outcome) (bool, error) {
	if copied.Reused == "" || !copied.Decided() {
		return false, nil
	}
	var original *wire.Outcome
	err := r.w.persist(r.waitCtx, "reading an outcome", func() error {
		record, err := r.w.store.Outcomes.Current(r.waitCtx, r.msg.id.Task, copied.Reused)
		if err == nil && record.Fingerprint() == copied.Fingerprint {
			original, err = r.w.store.Outcomes.Load(r.waitCtx, record)
		}
		return store.IgnoreMissing(err)
	})
	if original == nil {
		return false, err
	}
	return !original.Decided() || !original.DecisionTime().Equal(copied.DecisionTime()), nil
}

// mayCopy is false for a job that has begun its own answer, whose caller is away,
// that a reviewer has sent to a model, or that is late.
func (r *reuse) mayCopy() bool {
	c := &r.checkpoint
	hasCalled := c.State.Planned > 0 || c.State.InFlight != 0 || c.State.Replies() > 0 || len(c.State.Branches) > 0
	hasBegun := hasCalled || c.Answer != nil || c.Batched != nil
	return !hasBegun && c.CallerAway == 0 && r.whole.Retry == nil && !isPast(r.run.Budget.Deadline)
}

// replace makes this job the original, in place of the entry at revision.
func (r *reuse) replace(revision uint64) error {
	err := r.w.persist(r.waitCtx, "noting a job's input", func() error {
		return r.w.store.Originals.Put(r.waitCtx, r.self, revision)
	}, store.ErrTaken, store.ErrFull)
	switch {
	case errors.Is(err, store.ErrTaken):
		return errLookAgain
	case errors.Is(err, store.ErrFull): // which costs equal jobs a call, and keeps none from its answer
		return nil
	}
	return err
}

// copyOf returns a result as this job's, or nil if the task would not publish it today.
// The reuse key does not cover remote checks, checks in Go, or the threshold of confidence.
func (r *reuse) copyOf(record *store.Record) (*wire.Outcome, error) {
	var result *wire.Outcome
	err := r.w.persist(r.waitCtx, "reading an outcome", func() (err error) {
		result, err = r.w.store.Outcomes.Load(r.waitCtx, record)
		return store.IgnoreMissing(err) // it has been replaced or forgotten just now
	})
	if err != nil || result == nil || result.Reused != "" {
		return nil, err
	}
	t := r.task.Task
	if !result.Decided() && (result.TaskVersion != t.Version || !recheck.IsSure(t, r.run, result)) {
		return nil, nil
	}
	copied := result.Copy()
	copied.TaskVersion = t.Version

	job, err := r.readAsFor(result)
	if err != nil {
		return nil, err
	}
	if job == nil { // a scan, whose text only a model can tell
		if len(r.task.Definition.Remote) > 0 || r.whole.Validator != nil || !r.task.JudgesAsDefined() {
			return nil, nil
		}
		r.whole.Read = r.checkpoint.State.Contents()
		return copied, nil
	}
	r.whole.Read = job.Read
	return r.judge(copied)
}

// judge returns a copy if it passes the task's checks, and otherwise nil.
func (r *reuse) judge(copied *wire.Outcome) (*wire.Outcome, error) {
	input := r.whole.Document()
	v, err := judgeAgain(r.callCtx, r.task.Task, input, copied)
	if err != nil {
		return nil, r.lane.stalled(r.run.Budget.Deadline)
	}
	if len(v.Problems) > 0 || !copied.Decided() && r.isFlagged(&repair.Subject{Input: input, Output: v.Value}) {
		return nil, nil
	}
	if len(r.whole.Files) == 0 { // equal JSON inputs can have their keys in another order
		copied.Evidence = v.Evidence
	}
	return copied, nil
}

// isFlagged also holds if the flag panics, which the loop then reports.
func (r *reuse) isFlagged(s *repair.Subject) (flagged bool) {
	defer func() { flagged = recover() != nil || flagged }()
	return r.task.Flag != nil && r.task.Flag(r.callCtx, s) != ""
}

// afterResult makes a job that has just written a result the original, in place of one that it passed over.
func (r *reuse) afterResult(o *wire.Outcome) {
	if r.passedOver != nil && o != nil && o.Kind() == wire.Results {
		_ = r.w.store.Originals.Put(r.callCtx, r.self, r.passedOver.Revision) // another may have done so
	}
}
