package consumer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/store"
	"github.com/emend/emend/repair"
)

// errNotOurs ends the work on a message that someone else is answering. Nothing
// is sent for it: an ack would delete the job, and a nak would deliver it a third time.
var errNotOurs = errors.New("the job is in other hands")

// delivery is one message on its way to being acknowledged. It is used by one goroutine.
type delivery struct {
	*lane
	duty  *duty
	shift context.Context
	msg   store.Delivery

	// pulled is no later than the time of delivery.
	pulled time.Time

	ctx    context.Context
	cancel context.CancelFunc

	// What the job holds of the worker's pools. See slots.go.
	slots, weight, bytes int64
	unpark               func() bool

	// hasTwin says that another message for the job was at work in this worker.
	hasTwin bool

	// sent is the message as it came, and job the whole job that it may point to.
	sent, job *wire.Job
	id        store.CheckpointID

	// salvagedID is the id of a source's message that made no job, if it could be read.
	salvagedID string

	// prior is the outcome that the job is to replace, if any.
	prior *store.Record

	line
	progress
	header  nats.Header
	written *wire.Outcome
}

func (d *delivery) run() {
	defer d.jobs.Done()
	ctx := d.lane.ctx
	if o := d.w.cfg.Observer; o != nil {
		ctx, d.header = o.Begin(ctx, d.feed.Task, d.msg.Header)
		defer func() { o.End(ctx, d.written, d.msg.Meta.Timestamp) }()
	}
	d.ctx, d.cancel = context.WithCancel(ctx)
	defer d.cancel()
	defer d.letGo()
	d.settle(d.answer())
}

// settle is the one place that decides between acknowledging and handing back.
func (d *delivery) settle(err error) {
	if err == nil || d.cancelled() {
		err = d.cleanUp()
	} else if !errors.Is(err, errNotOurs) {
		err = d.handOver(err)
	}
	d.unhold(d)
	// If either is lost the job is delivered again, and nothing is lost with it.
	switch {
	case err == nil:
		_ = d.msg.Ack()
	case !errors.Is(err, errNotOurs):
		_ = d.msg.HandBack(context.WithoutCancel(d.ctx), 0)
	}
}

// answer returns nil once the message has an outcome, whoever wrote it.
func (d *delivery) answer() error {
	if err := d.takeBytes(int64(len(d.msg.Data))); err != nil {
		return err
	}
	if err := d.decode(); err != nil {
		d.leaveLine()
		return d.refuseIfBad(err)
	}
	if d.awaitTurn(); d.hasTwin {
		if err := d.takeBytes(int64(len(d.msg.Data))); err != nil {
			return err
		}
	}
	current, err := d.current(d.shift)
	switch {
	case err != nil:
		return err
	case current != nil && current.Seq == d.id.After:
		d.prior = current
	case current != nil && current.Fingerprint() == d.id.Fingerprint:
		d.w.log.Debug().Str("task", d.id.Task).Str("key", d.id.Key).Msg("already answered")
		return nil
	case current != nil:
		return d.conflict(repair.Outcome{})
	}
	if err := d.takeOver(); err != nil {
		return err
	}
	if err := d.fetch(); err != nil {
		// Whoever answers a large job deletes its object.
		return d.refuseIfBad(cmp.Or(d.stillOpen(d.shift), err))
	}
	if kept, err := d.keepPrior(); kept || err != nil {
		return d.refuseIfBad(err)
	}
	out, err := d.work()
	if err != nil {
		return d.refuseIfBad(err)
	}
	return d.publish(out)
}

func badJob(err error) error { return fmt.Errorf("%w: %w", store.ErrBadJob, err) }

// decode reads the message, and names the job.
func (d *delivery) decode() (err error) {
	if d.feed.Stream != "" {
		d.sent, err = d.extract()
	} else if d.sent, err = wire.DecodeJob(d.msg.Data); err != nil {
		err = badJob(err)
	} else if d.sent.Redo, err = wire.DecodeRedo(d.msg.Header); err != nil {
		err = badJob(err)
	}
	if err != nil {
		d.sent = nil
		return err
	}
	if d.sent.Ref == nil {
		d.job = d.sent
	}
	d.id = store.CheckpointID{Task: d.feed.Task, Key: wire.Key(d.jobID()), Fingerprint: d.sent.Fingerprint(), After: d.sent.Replaces()}
	if !wire.IsKey(d.id.Fingerprint) {
		return badJob(errors.New("its ref needs the job's fingerprint"))
	}
	return nil
}

// jobID is the job's own id, or else one that is the same on every redelivery.
func (d *delivery) jobID() string {
	if d.sent != nil && d.sent.ID != "" {
		return string(d.sent.ID)
	}
	return cmp.Or(d.salvagedID, d.place())
}

// place tells the message from all others, even those of an earlier stream of the same name.
func (d *delivery) place() string {
	return d.msg.Meta.Stream + "-" + strconv.FormatUint(d.msg.Meta.Sequence.Stream, 10) + "-" + strconv.FormatInt(d.msg.Meta.Timestamp.UnixNano(), 36)
}

// fetch reads a job that came through the object store.
func (d *delivery) fetch() error {
	if d.job != nil {
		return nil
	}
	if err := d.takeBytes(d.sent.Ref.Bytes); err != nil {
		return err
	}
	return d.w.persist(d.shift, "reading a large job", func() (err error) {
		d.job, err = d.w.store.Queue.Fetch(d.shift, d.feed.Task, d.sent)
		return err
	}, store.ErrBadJob)
}

// current returns the job's outcome, or nil. A reviewer's decision that waits for room is waited for.
func (d *delivery) current(ctx context.Context) (r *store.Record, err error) {
	for {
		err = d.w.persist(ctx, "reading an outcome", func() (err error) {
			r, err = d.w.store.Outcomes.Current(ctx, d.id.Task, d.id.Key)
			return err
		}, store.ErrNotFound)
		if err != nil && !errors.Is(err, store.ErrNotFound) {
			return nil, err
		}
		if !d.w.state.deciding(d.id.Task, d.id.Key) {
			return r, nil
		}
		if err := d.wait(time.Second); err != nil {
			return nil, err
		}
	}
}

// keepPrior writes the outcome that the job is to replace anew, if that stands. See decision.go.
func (d *delivery) keepPrior() (kept bool, err error) {
	if !mayStand(d.prior, d.sent.Redo, d.job) {
		return false, nil
	}
	t, _, err := d.duty.prepare(d.job, d.w.cfg.Limits)
	if err != nil {
		return false, badJob(err)
	}
	var prior, next *wire.Outcome
	err = d.w.persist(d.shift, "reading an outcome", func() (err error) {
		prior, err = d.w.store.Outcomes.Load(d.shift, d.prior)
		return err
	}, store.ErrNotFound)
	if err != nil {
		return false, store.IgnoreMissing(err) // it has been replaced or forgotten just now
	}
	for pause := newBackoff(100*time.Millisecond, 5*time.Second); ; {
		next, err = standingOutcome(d.ctx, t.Task, d.job, prior, d.checkpoint.Crashes >= maxCrashes)
		if err == nil {
			break
		}
		if err := d.stall(err, pause.next(), time.Time{}); err != nil {
			return false, err
		}
	}
	if next == nil {
		return false, nil
	}
	d.checkpoint.Answer = nil
	if err := d.store(next, d.prior.Seq); !errors.Is(err, store.ErrLost) {
		return true, err
	}
	return true, nil
}

// work takes the job to its outcome.
func (d *delivery) work() (out repair.Outcome, err error) {
	state := &d.checkpoint.State
	switch {
	case d.checkpoint.Answer != nil:
		return *d.checkpoint.Answer, nil
	case d.checkpoint.Crashes >= maxCrashes:
		return state.GiveUp(d.repairTask(), wire.ReasonCrashed, fmt.Sprintf("%d workers died at work on this job, the last ones with no other job running", d.checkpoint.Crashes)), nil
	}
	defer func() {
		if p := recover(); p != nil {
			// The panic's value may quote the document, so only the outcome has it.
			d.w.log.Error().Str("task", d.id.Task).Str("key", d.id.Key).Bytes("stack", debug.Stack()).Msg("a job panicked")
			out, err = state.GiveUp(d.repairTask(), wire.ReasonCrashed, fmt.Sprintf("panic: %.500q", fmt.Sprint(p))), nil
		}
	}()
	t, job, err := d.duty.prepare(d.job, d.w.cfg.Limits)
	if err != nil {
		return out, badJob(err)
	}
	d.checkpoint.TaskVersion = t.Version
	job.State, job.Save = state, d.save
	for pause := newBackoff(100*time.Millisecond, 5*time.Second); ; {
		out, err = repair.Run(d.ctx, t.Task, job)
		switch {
		case errors.Is(err, repair.ErrJob):
			return out, badJob(err)
		case err == nil || errors.Is(err, errNotOurs) || errors.Is(err, errMovedOn) || d.ctx.Err() != nil || d.shift.Err() != nil:
			return out, err
		}
		if out, over := d.giveUpOnCheck(err, t.Task); over {
			return out, nil
		}
		if err := d.stall(err, pause.next(), job.Budget.Deadline); err != nil {
			return out, err
		}
	}
}

func (d *delivery) repairTask() *repair.Task {
	if d.duty.task == nil {
		return nil
	}
	return d.duty.task.Task
}
