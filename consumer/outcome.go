package consumer

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/clock"
	"github.com/emend/emend/internal/store"
	"github.com/emend/emend/repair"
)

// outcomeWriter stores the one outcome of a message. Each of its methods takes
// the context that ends a wait for room in the stream; all else is tried until the worker's grace is over.
type outcomeWriter struct {
	w          *Worker
	msg        *message
	checkpoint *checkpoint

	// header, unless nil, replaces the message's trace on the outcome.
	header nats.Header

	// reuseKey is empty unless the task reuses answers.
	reuseKey string

	// keep is the task's, and kept what is to be stored before the outcome, if anything.
	keep time.Duration
	kept *store.KeptDraft

	// written is the outcome, once this worker has stored it.
	written *wire.Outcome
}

// publish stores the outcome of the job's loop, in place of prior unless that is nil.
func (ow *outcomeWriter) publish(ctx context.Context, job *wire.Job, prior *store.Record, out *repair.Outcome) error {
	ow.checkpoint.Answer = out // kept if the job has to be handed back
	return ow.answer(ctx, job, prior, ow.build(job, out, ow.msg.id.Key, ""))
}

// publishReused is [outcomeWriter.publish] for the answer of an equal job.
func (ow *outcomeWriter) publishReused(ctx context.Context, job *wire.Job, prior *store.Record, o *wire.Outcome) error {
	o.ID = ow.msg.jobID()
	o.Key = ow.msg.id.Key
	o.Meta = job.Meta
	return ow.answer(ctx, job, prior, o)
}

func (ow *outcomeWriter) answer(ctx context.Context, job *wire.Job, prior *store.Record, o *wire.Outcome) error {
	if err := ow.draftKept(job, o); err != nil {
		return err
	}
	var after uint64
	if prior != nil {
		after = prior.Seq
		o.Decision = cmp.Or(job.Retry, o.Decision)
		if err := ow.carryOver(prior, o); err != nil {
			return err
		}
	}
	for {
		err := ow.write(ctx, o, after)
		lost, ok := errors.AsType[*store.LostError](err)
		switch {
		case !ok:
			return err
		case lost.Winner == nil:
			after = 0 // what it was to replace has expired
		case lost.Winner.Fingerprint() == ow.msg.id.Fingerprint:
			return nil
		default:
			return ow.fileConflict(ctx, job, "")
		}
	}
}

// build makes an outcome of a job, which may be nil. Version is the task's, for a job that has not been worked on.
func (ow *outcomeWriter) build(job *wire.Job, out *repair.Outcome, key, version string) *wire.Outcome {
	o := &wire.Outcome{
		ID: ow.msg.jobID(), Key: key, Task: ow.msg.feed.Task, Outcome: *out,
		TaskVersion: cmp.Or(ow.checkpoint.TaskVersion, version), Fingerprint: ow.msg.id.Fingerprint,
	}
	if job == nil {
		return o
	}
	o.Meta = job.Meta
	if out.Status == repair.Fallback {
		o.Job = job.ToKeep(o.ID, ow.msg.sent.Redo)
		o.Transcript = &ow.checkpoint.Transcript
	}
	return o
}

// carryOver adds to o what a fallback that it replaces had spent.
func (ow *outcomeWriter) carryOver(prior *store.Record, o *wire.Outcome) error {
	if prior.Status() != repair.Fallback {
		return nil
	}
	ctx := ow.w.working
	return ow.w.persist(ctx, "reading a review item", func() error {
		item, err := ow.w.store.Outcomes.Load(ctx, prior)
		if err == nil {
			o.Follow(item, prior.Seq)
		}
		return store.IgnoreMissing(err) // then it has been decided, and this outcome will lose
	})
}

// fileConflict files the job for review, since its id has been answered for another input.
func (ow *outcomeWriter) fileConflict(ctx context.Context, job *wire.Job, version string) error {
	out := new(repair.State).GiveUp(nil, wire.ReasonIDConflict,
		"this id has been answered for another input or inline task: retry the job under a new id")
	if spent := ow.checkpoint.Answer; spent != nil {
		out.Attempts = spent.Attempts
		out.RateLimited = spent.RateLimited
		out.Usage = spent.Usage
		out.History = spent.History
	}
	return ow.file(ctx, ow.build(job, &out, ow.msg.key(), version))
}

// fileBadJob files a message that can never run for review, with its bytes.
func (ow *outcomeWriter) fileBadJob(ctx context.Context, job *wire.Job, version string, cause error) error {
	why := strings.TrimPrefix(cause.Error(), store.ErrBadJob.Error()+": ")
	out := ow.checkpoint.State.GiveUp(nil, wire.ReasonBadJob, strings.ToValidUTF8(why, "\uFFFD"))
	o := ow.build(job, &out, ow.msg.key(), version)
	o.SetRaw(ow.msg.Data)
	if ow.msg.sent == nil && !ow.msg.fromSource() {
		id, meta := store.BadJobNames(ow.msg.Data)
		o.ID = cmp.Or(id, o.ID)
		o.Meta = meta
	}
	return ow.file(ctx, o)
}

// file stores an item that is keyed on its message. If one is there already, it is the same.
func (ow *outcomeWriter) file(ctx context.Context, o *wire.Outcome) error {
	ow.reuseKey = "" // it answers nothing
	return ignoreLost(ow.write(ctx, o, 0))
}

func ignoreLost(err error) error {
	if errors.Is(err, store.ErrLost) {
		return nil
	}
	return err
}

// write stores an outcome on the condition that the job's current one is at the sequence after.
func (ow *outcomeWriter) write(ctx context.Context, o *wire.Outcome, after uint64) error {
	attempt := outcomeAttempt{outcomeWriter: ow, outcome: o, after: after}
	err := ow.w.persist(ow.w.working, "writing an outcome", attempt.try, store.ErrLost, store.ErrFull, errTakenOver)
	if errors.Is(err, store.ErrFull) {
		err = ow.writeWhenThereIsRoom(ctx, attempt.try)
	}
	if err == nil {
		ow.written = o
		ow.w.logOutcome(o, time.Since(ow.msg.pulled))
	} else if errors.Is(err, store.ErrLost) {
		_ = ow.w.store.Outcomes.Abandon(ow.w.working, attempt.draft) // or else the sweep does
	}
	return err
}

// outcomeAttempt is a write that can be tried again and again.
type outcomeAttempt struct {
	*outcomeWriter
	outcome *wire.Outcome
	after   uint64

	// draft is kept between tries, so that one that did arrive is known. With spill it goes to the object store.
	draft *store.Draft
	spill bool
}

func (a *outcomeAttempt) try() (err error) {
	s, ctx := a.w.store, a.w.working
	if !s.Conn().IsConnected() { // or else the write is buffered, and arrives long after the checkpoint was looked at
		return nats.ErrDisconnected
	}
	if err := a.checkpoint.saveAnswerIfContested(ctx); err != nil {
		return err
	}
	if answer := a.checkpoint.Answer; answer != nil && answer.Usage.UnconfirmedTokens > a.outcome.Usage.UnconfirmedTokens {
		a.outcome.Usage = answer.Usage
		a.draft = nil
	}
	if a.kept != nil {
		if err := s.Kept.Write(ctx, a.kept); err != nil {
			return err
		}
	}
	if a.draft == nil {
		header := a.header
		if header == nil {
			header = a.msg.traceHeader()
		}
		a.draft, err = s.Outcomes.Draft(ctx, a.outcome, header, a.spill)
		if err != nil {
			return err
		}
		a.draft.SetReuseKey(a.reuseKey)
	}
	err = s.Outcomes.Write(ctx, a.draft, a.after)
	if errors.Is(err, store.ErrTooLarge) && !a.spill {
		a.draft = nil
		a.spill = true
	}
	return err
}

// writeWhenThereIsRoom stops all of the worker's spending until a write to a full stream goes through.
func (ow *outcomeWriter) writeWhenThereIsRoom(ctx context.Context, try func() error) error {
	if ow.w.outcomesFull.enter() {
		ow.w.log.Error().Str("cause", fullHold.Cause).Msg(fullHold.Cure)
		ow.w.report.raise()
	}
	defer ow.w.wakeLanes()
	defer ow.w.outcomesFull.leave()
	if ow.checkpoint.owned { // so that the paid answer outlives this worker, unless the whole server is full
		saving, cancel := context.WithTimeout(ow.w.working, lastWriteTime)
		_ = ow.checkpoint.saveIdle(saving)
		cancel()
	}
	for clock.Sleep(ctx, 500*time.Millisecond) {
		if len(ow.w.state.waitingDecisions()) > 0 { // reviewers' decisions get the room first
			continue
		}
		err := try()
		if err == nil || errors.Is(err, store.ErrLost) || errors.Is(err, errTakenOver) {
			return err
		}
	}
	return ctx.Err()
}
