package consumer

import (
	"context"
	"crypto/rand"
	"errors"
	"time"

	"github.com/emend/emend/internal/store"
	"github.com/emend/emend/repair"
)

// A job that was at work in workers that died is run alone from soloCrashes
// on, so that the crashes that condemn it are surely its own.
const (
	soloCrashes = 2
	maxCrashes  = 4
)

// errMovedOn says that the job got an outcome from elsewhere while this worker had it.
var errMovedOn = errors.New("the job has been answered meanwhile")

// progress is a job's checkpoint and what this worker knows about it.
//
// A first delivery writes none before its first call, and most jobs never do.
// Every wait and every hand-back writes one, so a redelivery that no idle
// checkpoint explains means that a worker died, perhaps in a call.
type progress struct {
	checkpoint store.Checkpoint

	// owned says that checkpoint is the job's true progress, and may be written.
	owned bool

	// savedTokens is the spending in the last checkpoint read or written, and
	// takenAttempts the attempts made before this worker had the job.
	savedTokens   int64
	takenAttempts int

	// claimed says that the stored checkpoint has this worker's answer.
	claimed bool

	// isStalled says that the job has waited for a check, and unjudged counts its own failures there.
	isStalled bool
	unjudged  int
}

// redelivered reports whether some worker may have worked on the job before.
func (d *delivery) redelivered() bool {
	saved := *d.saved.Load()
	return d.msg.Meta.NumDelivered > 1 || len(saved) > 0 && saved[d.id.String()]
}

// overdue reports whether the job has been here so long that, had heartbeats
// been lost, the broker might have given it to another worker.
func (d *delivery) overdue() bool {
	return time.Since(d.pulled) > time.Duration(d.ackWait.Load())*3/4
}

// load returns the job's stored checkpoint, or nil.
func (d *delivery) load(ctx context.Context) (c *store.Checkpoint, err error) {
	err = d.w.persist(ctx, "reading a checkpoint", func() (err error) {
		c, err = d.w.store.Checkpoints.Get(ctx, d.id)
		return err
	}, store.ErrNotFound)
	if errors.Is(err, store.ErrNotFound) {
		return nil, nil
	}
	return c, err
}

// takeOver goes on from where the job's last worker stopped.
func (d *delivery) takeOver() error {
	if d.redelivered() || d.hasTwin {
		if err := d.inherit(); err != nil {
			return err
		}
	}
	c := &d.checkpoint
	c.Stream, c.Seq, d.owned = d.msg.Meta.Stream, d.msg.Meta.Sequence.Stream, true
	if c.Revision == 0 && c.Crashes == 0 {
		return nil
	}
	if c.Crashes >= soloCrashes && c.Crashes < maxCrashes && c.Answer == nil {
		if err := d.write(d.shift, true); err != nil {
			return err
		}
		d.weight = int64(d.w.cfg.Concurrency)
		if err := d.takeSlots(d.ctx); err != nil {
			return err
		}
	}
	return d.write(d.shift, c.Answer != nil)
}

func (d *delivery) inherit() error {
	c, err := d.load(d.shift)
	switch {
	case err != nil:
		return err
	case c == nil && d.msg.Meta.NumDelivered > 1:
		d.checkpoint = store.Checkpoint{Crashes: 1, State: repair.State{InFlight: repair.FirstCall}}
		return nil
	case c == nil:
		return nil
	case c.Stream != d.msg.Meta.Stream || c.Seq != d.msg.Meta.Sequence.Stream:
		// The progress is that of a copy of this job, which stays with it while it is queued.
		if queued, err := d.w.store.HasMessage(d.shift, c.Stream, c.Seq); queued || err != nil {
			return errNotOurs
		}
	case !c.Idle:
		c.Crashes++
	}
	d.checkpoint, d.checkpoint.Writer = *c, ""
	d.savedTokens, d.takenAttempts = c.State.Spent.Usage.Tokens(), c.State.Spent.Attempts
	return nil
}

// save is the loop's callback: before a call when s has one in flight, and otherwise before a wait.
func (d *delivery) save(ctx context.Context, s *repair.State) error {
	if s.InFlight == 0 {
		d.park()
		return d.write(ctx, true)
	}
	if err := d.takeSlots(ctx); err != nil {
		return err
	}
	for d.w.unpublished.Load() > 0 { // an answer could not be stored, so none is bought
		if d.park(); !sleep(ctx, 200*time.Millisecond) {
			return ctx.Err()
		}
	}
	if err := errors.Join(d.takeSlots(ctx), d.shift.Err()); err != nil {
		return err
	}
	if d.checkpoint.Revision == 0 && !s.Paid() && !d.overdue() {
		return nil
	}
	if err := d.write(ctx, false); err != nil {
		return err
	}
	// Whoever answers a job deletes its checkpoint, so a write can succeed too late.
	return d.stillOpen(ctx)
}

// stillOpen fails with [errMovedOn] if the job has been answered since it was taken.
func (d *delivery) stillOpen(ctx context.Context) error {
	current, err := d.current(ctx)
	if err == nil && current != nil && current.Seq != d.id.After {
		return errMovedOn
	}
	return err
}

// write stores the checkpoint, and fails with [errNotOurs] if another worker has written one since.
func (d *delivery) write(ctx context.Context, idle bool) error {
	c := &d.checkpoint
	if c.Writer == "" {
		c.Writer = rand.Text()
	}
	if c.Idle = idle; c.State.Spent.Attempts > d.takenAttempts {
		c.Crashes = 0
	}
	err := d.w.persist(ctx, "saving a checkpoint", func() error { return d.w.store.Checkpoints.Save(ctx, d.id, c) }, store.ErrTaken)
	if errors.Is(err, store.ErrTaken) {
		return errNotOurs
	}
	d.savedTokens = c.State.Spent.Usage.Tokens()
	return err
}

// handOverTime bounds the last write for a job that is being handed back.
const handOverTime = 3 * time.Second

// handOver leaves a checkpoint that explains the job's next delivery. It returns
// cause, or [errNotOurs] when the job is no longer this worker's to hand back.
func (d *delivery) handOver(cause error) error {
	if d.sent == nil && d.decode() != nil {
		return cause // a bad job has no progress
	}
	d.awaitTurn()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(d.ctx), handOverTime)
	defer cancel()
	switch {
	case errors.Is(cause, errMovedOn):
		_ = d.w.store.Checkpoints.Drop(ctx, d.id) // or else the next delivery does
		return cause
	case !d.owned && d.redelivered():
		return cause // what explained this delivery, or failed to, does the same for the next
	}
	d.checkpoint.Stream, d.checkpoint.Seq = d.msg.Meta.Stream, d.msg.Meta.Sequence.Stream
	if err := d.write(ctx, true); errors.Is(err, errNotOurs) && d.owned {
		return err
	}
	return cause
}

// cleanUp deletes what an answered job no longer needs. It comes before the
// ack, so that if this worker dies the next delivery does it.
func (d *delivery) cleanUp() error {
	if d.sent == nil || d.sent.Ref == nil && d.id.After == 0 && d.checkpoint.Revision == 0 && !d.redelivered() {
		return nil
	}
	s, ctx := d.w.store, d.w.working
	return d.w.persist(ctx, "cleaning up", func() error {
		err := errors.Join(s.Checkpoints.Drop(ctx, d.id), s.Queue.Release(ctx, d.id.Task, d.sent))
		if d.id.After > 0 {
			err = errors.Join(err, s.Outcomes.CloseReview(ctx, d.id.Task, d.id.Key, d.id.After))
		}
		return err
	})
}

// cancelled reports whether the job was among those that `cancel` has dropped.
func (d *delivery) cancelled() bool {
	if d.feed.Stream != "" || d.msg.Meta.Sequence.Stream > d.w.state.cancelledUpTo(d.feed.Task) {
		return false
	}
	queued, err := d.w.store.HasMessage(d.w.working, d.msg.Meta.Stream, d.msg.Meta.Sequence.Stream)
	return err == nil && !queued
}
