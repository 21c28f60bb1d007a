package store

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/emend/emend/consumer/wire"
)

// Sweep deletes what a crash or an expiry has left behind: objects and parts
// of objects stored before the cutoff that nothing points to, checkpoints of
// jobs that are gone, review items that have been replaced, and expired state.
func (cl *Cleanup) Sweep(ctx context.Context, cutoff time.Time) error {
	runs, err := cl.state.bucket.keys(ctx, RunKey+">")
	if err != nil {
		return err
	}
	// A run empties its queue when it stops, and the next one goes on from its checkpoints.
	notRun := func(task string) bool { return !runs[RunKey+task] }
	return errors.Join(
		cl.sweepCheckpoints(ctx, "*", notRun),
		cl.sweepObjects(ctx, "*", cutoff),
		cl.objects.sweepChunks(ctx, cutoff),
		cl.sweepReviews(ctx),
		cl.state.sweep(ctx),
		cl.originals.expire(ctx),
	)
}

// sweepTask deletes what the jobs that have been purged from a task's queue have left.
func (cl *Cleanup) sweepTask(ctx context.Context, task string, cutoff time.Time) error {
	if err := cl.sweepCheckpoints(ctx, task, func(string) bool { return true }); err != nil {
		return err
	}
	return cl.sweepObjects(ctx, task, cutoff)
}

// sweepObjects deletes the objects of one task, or with "*" of all, that nothing points to.
func (cl *Cleanup) sweepObjects(ctx context.Context, only string, cutoff time.Time) error {
	return cl.objects.dropIf(ctx, func(o object) (bool, error) {
		otherTask := only != "*" && o.task != only
		if otherTask || o.stored.After(cutoff) {
			return false, nil
		}
		used, err := cl.isUsed(ctx, o)
		return !used, err
	})
}

func (cl *Cleanup) sweepCheckpoints(ctx context.Context, only string, include func(task string) bool) error {
	keys, err := cl.checkpoints.Keys(ctx, only+".>")
	if err != nil {
		return err
	}
	for key := range keys {
		task, _, _ := strings.Cut(key, ".")
		if !include(task) {
			continue
		}
		c, err := cl.checkpoints.stored(ctx, key)
		if err != nil {
			continue // it is gone, or a later version's
		}
		if !cl.isFinished(ctx, task, c) {
			continue
		}
		if err := cl.checkpoints.dropKey(ctx, key); err != nil {
			return err
		}
	}
	return nil
}

// isFinished reports whether the message that a checkpoint was made on is known to need no more work.
func (cl *Cleanup) isFinished(ctx context.Context, task string, c *Checkpoint) bool {
	stored, err := cl.hasMessage(ctx, c.Stream, c.Seq)
	if err != nil {
		return false
	}
	if !stored || c.Stream == cl.queue.Stream() {
		return !stored
	}
	// A task's source keeps the messages that are acknowledged.
	consumer, err := cl.js.Consumer(ctx, c.Stream, cl.sourceConsumer(task))
	return err == nil && c.Seq <= consumer.CachedInfo().AckFloor.Stream
}

// jobLag is the longest that a producer may take between storing a job's object and enqueuing it.
const jobLag = time.Hour

// isUsed reports whether some message may point to an object.
func (cl *Cleanup) isUsed(ctx context.Context, o object) (bool, error) {
	switch o.kind {
	case jobObject:
		oldest, err := cl.get(ctx, cl.queue.Stream(), nextOn(cl.layout.Jobs(o.task), 1))
		if err != nil {
			return false, IgnoreMissing(err)
		}
		return oldest.Time.Before(o.stored.Add(jobLag)), nil
	case outcomeObject:
		used, err := cl.hasOutcomeFor(ctx, o)
		if used || err != nil {
			return used, err
		}
		return cl.hasCheckpoint(ctx, o) // its worker may be about to write the outcome
	case checkpointObject:
		return cl.hasCheckpoint(ctx, o)
	}
	return true, nil
}

// hasOutcomeFor reports whether an outcome points to o, or a decision that waits for room may.
func (cl *Cleanup) hasOutcomeFor(ctx context.Context, o object) (bool, error) {
	_, err := cl.state.Get(ctx, decisionKey(o.task, o.key))
	if !errors.Is(err, ErrNotFound) {
		return true, err
	}
	found := false
	err = cl.each(ctx, cl.outcomes.Stream(), cl.outcomes.guard(o.task, o.key), func(m *message) error {
		found = found || m.record().Object() == o.name
		return nil
	})
	return found, err
}

func (cl *Cleanup) hasCheckpoint(ctx context.Context, o object) (bool, error) {
	keys, err := cl.checkpoints.Keys(ctx, o.task+"."+o.key+".>")
	return len(keys) > 0, err
}

// sweepReviews closes items whose decider died between its two steps.
func (cl *Cleanup) sweepReviews(ctx context.Context) error {
	// A Scan would be quicker, but its buffer would add a third to a worker's memory.
	return cl.each(ctx, cl.outcomes.Stream(), cl.layout.Outcomes(wire.Review, "*", "*"), func(m *message) error {
		r := m.record()
		task, key := r.job()
		current, err := cl.outcomes.Current(ctx, task, key)
		if err != nil || current.Seq == r.Seq {
			return IgnoreMissing(err)
		}
		return cl.outcomes.Drop(ctx, r)
	})
}
