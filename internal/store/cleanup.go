package store

import (
	"context"
	"errors"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/emend/emend/consumer/wire"
)

// Cleanup deletes across the parts of a store.
type Cleanup struct {
	*broker
	queue       *Queue
	outcomes    *Outcomes
	checkpoints *Checkpoints
	objects     *objects
	state       *State
	fleet       *Fleet
	kept        *Kept
	batches     *Batches
	originals   *Originals
}

// Cancel drops a task's queued jobs, and returns how many there were. Workers
// drop those that they have taken, except that a call in flight is finished, and
// cancel the task's batches.
func (cl *Cleanup) Cancel(ctx context.Context, task string) (uint64, error) {
	if err := wire.ValidTask(task); err != nil {
		return 0, err
	}
	began := time.Now()
	setAside := func(o object) (bool, error) { return o.kind == nextObject && o.task == task, nil }
	if err := cl.objects.dropIf(ctx, setAside); err != nil {
		return 0, err
	}
	queued, err := cl.queue.Counts(ctx)
	if err != nil {
		return 0, err
	}
	last, err := cl.get(ctx, cl.queue.Stream(), lastOn(cl.layout.Jobs(task)))
	if err != nil {
		return 0, errors.Join(IgnoreMissing(err), cl.batches.cancelAll(ctx, task))
	}
	ofTask := jetstream.WithPurgeSubject(cl.layout.Jobs(task))
	if err := cl.queue.stream.Purge(ctx, ofTask, jetstream.WithPurgeSequence(last.Seq+1)); err != nil {
		return 0, err
	}
	if err := cl.state.Put(ctx, CancelKey+task, strconv.AppendUint(nil, last.Seq, 10), 0); err != nil {
		return 0, err
	}
	if err := cl.batches.cancelAll(ctx, task); err != nil {
		return 0, err
	}
	// What is newer may belong to a job that is being submitted just now, and is left to the sweep.
	return queued[task], cl.sweepTask(ctx, task, began.Add(-objectTimeout))
}

// Cancelled reports whether a delivery from a task's queue is of a job that
// was cancelled. Older servers can bring such a job back after a crash.
func (cl *Cleanup) Cancelled(ctx context.Context, task string, job *nats.MsgMetadata) (bool, error) {
	m, err := cl.state.bucket.entry(ctx, CancelKey+task)
	if err != nil {
		return false, err
	}
	upTo, _ := strconv.ParseUint(string(m.Data), 10, 64) // no value cancels nothing
	// A queue that was made anew counts from one again.
	return job.Sequence.Stream <= upTo && job.Timestamp.Before(m.Time), nil
}

// ResetQueue empties a task's queue and forgets its deliveries, in a store that
// no worker is using. With keep, jobs that are queued again go on from their
// checkpoints, and the calls that they lost no longer count against them.
func (cl *Cleanup) ResetQueue(ctx context.Context, task string, keep bool) error {
	err := cl.js.DeleteConsumer(ctx, cl.queue.Stream(), task)
	if err != nil && !errors.Is(err, jetstream.ErrConsumerNotFound) {
		return err
	}
	if err := cl.queue.stream.Purge(ctx, jetstream.WithPurgeSubject(cl.layout.Jobs(task))); err != nil {
		return err
	}
	if err := cl.batches.disown(ctx, task, keep); err != nil {
		return err
	}
	if !keep {
		return cl.sweepTask(ctx, task, time.Now())
	}
	keys, err := cl.checkpoints.Keys(ctx, task+".>")
	for key := range keys {
		err = errors.Join(err, IgnoreMissing(cl.checkpoints.clearCrashes(ctx, key)))
	}
	return err
}
