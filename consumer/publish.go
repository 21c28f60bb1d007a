package consumer

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/store"
	"github.com/emend/emend/repair"
)

// publish stores the outcome of the job's loop.
func (d *delivery) publish(out repair.Outcome) error {
	d.checkpoint.Answer = &out // kept if the job has to be handed back
	o := d.outcome(out, d.id.Key)
	var after uint64
	if d.prior != nil {
		after, o.Decision = d.prior.Seq, d.job.Retry
		if err := d.follow(o); err != nil {
			return err
		}
	}
	for {
		err := d.store(o, after)
		lost, ok := errors.AsType[*store.LostError](err)
		switch {
		case !ok:
			return err
		case lost.Winner == nil:
			after = 0 // what it was to replace has expired
		case lost.Winner.Fingerprint() == d.id.Fingerprint:
			return nil
		default:
			return d.conflict(out)
		}
	}
}

func (d *delivery) outcome(out repair.Outcome, key string) *wire.Outcome {
	o := &wire.Outcome{
		ID: d.jobID(), Key: key, Task: d.feed.Task, Outcome: out,
		TaskVersion: d.checkpoint.TaskVersion, Fingerprint: d.id.Fingerprint,
	}
	if o.TaskVersion == "" {
		o.TaskVersion = d.duty.version()
	}
	if d.job != nil {
		o.Meta = d.job.Meta
	}
	if d.job != nil && out.Status == repair.Fallback {
		job := *d.job
		job.ID, job.After, job.Retry = wire.ID(o.ID), 0, nil
		o.Job = &job
	}
	return o
}

// follow carries over what a fallback that is being replaced had spent.
func (d *delivery) follow(o *wire.Outcome) error {
	if d.prior.Status() != repair.Fallback {
		return nil
	}
	return d.w.persist(d.w.working, "reading a review item", func() error {
		prior, err := d.w.store.Outcomes.Load(d.w.working, d.prior)
		if errors.Is(err, store.ErrNotFound) { // it has been decided, so this outcome will lose
			return nil
		}
		if err == nil {
			o.Follow(prior, d.prior.Seq)
		}
		return err
	})
}

// conflict files the job for review, since its id has been answered for another input.
func (d *delivery) conflict(spent repair.Outcome) error {
	if err := d.fetch(); err != nil {
		return d.refuseIfBad(err)
	}
	out := new(repair.State).GiveUp(nil, wire.ReasonIDConflict,
		"this id has been answered for another input or inline task: retry the job under a new id")
	out.Attempts, out.RateLimited, out.Usage, out.History = spent.Attempts, spent.RateLimited, spent.Usage, spent.History
	return d.file(d.outcome(out, d.messageKey()))
}

// refuseIfBad files a bad job for review, with its bytes. Any other error is returned.
func (d *delivery) refuseIfBad(cause error) error {
	if !errors.Is(cause, store.ErrBadJob) {
		return cause
	}
	why := strings.ToValidUTF8(strings.TrimPrefix(cause.Error(), store.ErrBadJob.Error()+": "), "\uFFFD")
	o := d.outcome(d.checkpoint.State.GiveUp(nil, wire.ReasonBadJob, why), d.messageKey())
	o.SetRaw(d.msg.Data)
	if d.sent == nil && d.feed.Stream == "" {
		var id string
		if id, o.Meta = store.BadJobNames(d.msg.Data); id != "" {
			o.ID = id
		}
	}
	return d.file(o)
}

// messageKey is the key of a bad job or a conflict. The body of a source's
// message need not hold its id, so equal bodies there may be different jobs.
func (d *delivery) messageKey() string {
	if d.feed.Stream != "" {
		return wire.MessageKey([]byte(d.place() + " " + d.msg.Subject))
	}
	return wire.MessageKey(d.msg.Data)
}

// file stores an item that is keyed on its message. If one is there already, it is the same.
func (d *delivery) file(o *wire.Outcome) error {
	err := d.store(o, 0)
	if errors.Is(err, store.ErrLost) {
		return nil
	}
	return err
}

// store writes an outcome, for as long as that takes.
func (d *delivery) store(o *wire.Outcome, after uint64) error {
	s, ctx := d.w.store, d.w.working
	var draft *store.Draft
	var spill bool
	write := func() (err error) {
		if !s.Conn().IsConnected() { // or else the write is buffered, and arrives long after its claim was judged
			return nats.ErrDisconnected
		}
		if err := d.claim(ctx); err != nil {
			return err
		}
		if a := d.checkpoint.Answer; a != nil && a.Usage.UnconfirmedTokens > o.Usage.UnconfirmedTokens {
			draft, o.Usage = nil, a.Usage
		}
		if draft == nil {
			if draft, err = s.Outcomes.Draft(ctx, o, d.outcomeHeader(), spill); err != nil {
				return err
			}
		}
		if err = s.Outcomes.Write(ctx, draft, after); errors.Is(err, store.ErrTooLarge) && !spill {
			draft, spill = nil, true
		}
		return err
	}
	err := d.w.persist(ctx, "writing an outcome", write, store.ErrLost, store.ErrFull, errNotOurs)
	if errors.Is(err, store.ErrFull) {
		err = d.awaitRoomFor(write)
	}
	switch {
	case err == nil:
		d.written = o
		d.w.logOutcome(o, time.Since(d.pulled))
		d.countToward(o)
	case errors.Is(err, store.ErrLost):
		_ = s.Outcomes.Abandon(ctx, draft) // or else the sweep does
	}
	return err
}

// awaitRoomFor stops all of the worker's spending until a write to a full stream goes through.
func (d *delivery) awaitRoomFor(write func() error) error {
	if d.w.unpublished.Add(1) == 1 {
		d.w.fullSince.Store(time.Now().UnixNano())
		d.w.log.Error().Str("cause", fullHold.Cause).Msg(fullHold.Cure)
		d.w.report.raise()
	}
	defer func() {
		if d.w.unpublished.Add(-1) == 0 {
			d.w.wakeLanes()
		}
	}()
	if d.owned { // so that the paid answer outlives this worker, unless the whole server is full
		ctx, cancel := context.WithTimeout(d.ctx, handOverTime)
		_ = d.write(ctx, true)
		cancel()
	}
	for {
		if d.park(); !sleep(d.ctx, 500*time.Millisecond) {
			return d.ctx.Err()
		}
		if len(d.w.state.waitingDecisions()) > 0 { // reviewers' decisions get the room first
			continue
		}
		if err := write(); err == nil || errors.Is(err, store.ErrLost) || errors.Is(err, errNotOurs) {
			return err
		}
	}
}

// outcomeHeader carries the producer's trace on, whether or not this worker adds to it.
func (d *delivery) outcomeHeader() nats.Header {
	if d.header != nil {
		return d.header
	}
	for name, values := range d.msg.Header {
		if strings.EqualFold(name, "traceparent") && len(values) == 1 && len(values[0]) <= 128 {
			return nats.Header{"traceparent": values}
		}
	}
	return nil
}
