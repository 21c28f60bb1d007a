package consumer

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"time"

	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/clock"
	"github.com/emend/emend/internal/parallel"
	"github.com/emend/emend/internal/remote"
	"github.com/emend/emend/repair"
	"github.com/emend/emend/repair/pace"
)

// work drives the repair loop until the job has its outcome, or has to wait.
func (j *job) work() (out *repair.Outcome, err error) {
	c := &j.checkpoint
	if c.Answer != nil {
		return c.Answer, nil
	}
	if c.isCondemned() {
		return j.giveUpAsCrashed()
	}
	defer j.recoverPanic(&out, &err)

	t, run, err := j.assignment.prepare(j.whole, j.w.cfg.Limits)
	if err != nil {
		return nil, badJob(err)
	}
	if j.findCaller() != nil {
		return j.waitForCaller()
	}
	if err := j.awaitExamples(); err != nil {
		return nil, err
	}
	run.State = &c.State
	c.TaskVersion = t.Version
	if err := j.takeBatchResults(&run); err != nil {
		return nil, err
	}
	for {
		c.dropForgotten()
		run.InBatches = j.mayUseBatches(run.Budget.Deadline)
		replies := c.State.Replies()
		calls, outcome, err := t.Next(j.callCtx, run)
		if err != nil {
			return j.cannotJudge(err, run.Budget.Deadline)
		}
		if c.State.Replies() > replies {
			c.Unjudged = 0
			j.lane.stall.end()
		}
		if outcome != nil {
			outcome.Audit = t.AuditOf(run, outcome)
			return outcome, nil
		}
		switch {
		case slices.ContainsFunc(calls, isForBatch):
			err = j.sendInBatches(&run, calls)
		case calls[0].Branch == 0:
			err = j.call(&run, calls[0])
		default:
			err = j.callSideBySide(&run, calls)
		}
		if err != nil && !isPast(run.Budget.Deadline) { // after the deadline, Next gives the outcome
			return nil, err
		}
	}
}

func isPast(deadline time.Time) bool { return !deadline.IsZero() && !time.Now().Before(deadline) }

// call makes one call: save, acquire, save, call, receive. It returns nil when
// the loop can go on, and otherwise why the job leaves the worker.
func (j *job) call(run *repair.Job, call repair.Call) error {
	waits, cancelWaits := run.WithDeadline(j.waitCtx)
	defer cancelWaits()
	if err := waits.Err(); err != nil {
		return err
	}
	if early := j.tooEarly(call); early != nil {
		return j.waitUntil(early, run, call)
	}
	if err := j.checkpoint.beforeWait(j.callCtx); err != nil {
		return err
	}

	permit, err := j.acquire(waits, call)
	if err != nil {
		return j.nextAfter(err, run, call)
	}
	if err := j.beforeCall(call); err != nil {
		permit.Release()
		run.State.Receive(call.ID, repair.Reply{}, err)
		return err
	}
	reply, err := j.send(run, permit)
	run.State.Receive(call.ID, reply, err)
	j.checkpoint.Transcript.Record(call, run.Text(), reply, err)
	return j.nextAfter(err, run, call)
}

// tooEarly returns what a call has to wait for before it even asks its model, or nil.
func (j *job) tooEarly(call repair.Call) *pace.WaitError {
	if time.Now().Before(call.NotBefore) {
		return &pace.WaitError{Until: call.NotBefore}
	}
	if j.w.outcomesFull.active() { // an answer could not be stored, so none is bought
		return &pace.WaitError{Until: time.Now().Add(time.Second), Held: true}
	}
	return nil
}

func (j *job) acquire(waits context.Context, call repair.Call) (*pace.Permit, error) {
	j.turn.leave()
	defer j.turn.take()
	return j.w.paced(call.Model).Acquire(waits, j.msg.feed.Task, call.Request)
}

func (j *job) send(run *repair.Job, permit *pace.Permit) (repair.Reply, error) {
	j.turn.leave()
	defer j.turn.take()
	calls, cancel := run.WithDeadline(j.callCtx)
	defer cancel()
	return permit.Call(calls)
}

// beforeCall makes sure that the call is worth its money, and that a crash will not hide it.
func (j *job) beforeCall(call repair.Call) error {
	wrote, err := j.checkpoint.beforeCall(j.callCtx, call.ID)
	if err == nil && wrote { // a reviewer can have decided meanwhile
		_, err = j.checkOutcome() // a conflict is left to the write of the outcome, which has to meet it anyway
	}
	if err != nil {
		return err
	}
	return j.waitCtx.Err()
}

// nextAfter turns the error of a call, or of the wait for it, into what the job does next.
// A failure that the state has booked gives nil: if it began a hold, the next Acquire says so.
func (j *job) nextAfter(err error, run *repair.Job, call repair.Call) error {
	if w, ok := errors.AsType[*pace.WaitError](err); ok {
		return j.waitUntil(w, run, call)
	}
	if _, booked := errors.AsType[*repair.CallError](err); err == nil || booked {
		return nil
	}
	if j.waitCtx.Err() != nil || isPast(run.Budget.Deadline) {
		return err
	}
	return j.lane.stalled(run.Budget.Deadline) // a model of the user's own fails in a way that it does not name
}

// nearDeadline is how near its deadline a held job stays in the worker. In the
// queue it would not be looked at again until the hold is over.
const nearDeadline = time.Minute

// waitUntil returns the job's [wait], or nil once it has waited in place.
func (j *job) waitUntil(w *pace.WaitError, run *repair.Job, call repair.Call) error {
	delay := time.Until(w.Until)
	if w.Held {
		// A hold can end at any moment. One on the first model stops the pulling
		// too, so the job can be ready soon; otherwise it would come round and round.
		longest := time.Second
		if call.Step > 0 || run.Model != nil {
			longest = 5 * time.Second
		}
		delay = min(max(delay, 100*time.Millisecond), longest)
	}
	deadline := run.Budget.Deadline
	if deadline.IsZero() {
		return &wait{delay: delay, held: w.Held}
	}
	delay = min(delay, time.Until(deadline))
	if !w.Held || time.Until(deadline) > nearDeadline {
		return &wait{delay: delay, held: w.Held}
	}
	clock.Sleep(j.waitCtx, delay)
	return j.waitCtx.Err()
}

// maxUnjudged is how often in a row a working validator may fail on one reply.
// With the pauses that takes some ten seconds.
const maxUnjudged = 8

// cannotJudge follows an error of the loop. A job waits for a check that is
// down, but not for ever for a validator that judges all but this one value.
func (j *job) cannotJudge(cause error, deadline time.Time) (*repair.Outcome, error) {
	if errors.Is(cause, repair.ErrJob) {
		return nil, badJob(cause)
	}
	if j.callCtx.Err() != nil {
		return nil, cause
	}
	if errors.Is(cause, remote.ErrNoCaller) {
		return j.waitForCaller()
	}
	c := &j.checkpoint
	e, onlyThisValue := errors.AsType[*remote.UnjudgedError](cause)
	if !onlyThisValue {
		c.Unjudged = 0
		return nil, j.lane.stalled(deadline)
	}
	c.Unjudged++
	if c.Unjudged < maxUnjudged {
		return nil, &wait{delay: min(50*time.Millisecond<<c.Unjudged, 3*time.Second)}
	}
	c.State.Spent.Attempts = len(c.State.History)
	c.State.Best = &repair.Candidate{JSON: e.Output}
	detail := fmt.Sprintf("%v, %d times in a row, while it judges other values", e, c.Unjudged)
	return j.giveUp(repair.ReasonProvider, detail), nil
}

func (j *job) recoverPanic(out **repair.Outcome, err *error) {
	p := recover()
	if p == nil {
		return
	}
	stack := debug.Stack()
	if inCall, ok := p.(*parallel.Panic); ok {
		stack = inCall.Stack
	}
	// The panic's value may quote the document, so only the outcome has it.
	j.w.log.Error().Str("task", j.msg.id.Task).Str("key", j.msg.id.Key).Bytes("stack", stack).Msg("a job panicked")
	*out = j.giveUp(wire.ReasonCrashed, fmt.Sprintf("panic: %.500q", fmt.Sprint(p)))
	*err = nil
}

func (j *job) giveUp(reason repair.Reason, detail string) *repair.Outcome {
	var t *repair.Task
	if j.assignment.task != nil {
		t = j.assignment.task.Task
	}
	if j.checkpoint.TaskVersion == "" {
		j.checkpoint.TaskVersion = j.assignment.version()
	}
	return new(j.checkpoint.State.GiveUp(t, reason, detail))
}
