package store

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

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
	return cl.objects.dropIf(ctx, func(kind, task, key string, o *jetstream.ObjectInfo) (bool, error) {
		if only != "*" && task != only || o.ModTime.After(cutoff) {
			return false, nil
		}
		used, err := cl.pointedTo(ctx, kind, task, key, o)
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

func (cl *Cleanup) pointedTo(ctx context.Context, kind, task, key string, o *jetstream.ObjectInfo) (used bool, err error) {
	switch kind {
	case jobObject:
		oldest, err := cl.get(ctx, cl.queue.Stream(), nextOn(cl.layout.Jobs(task), 1))
		return err == nil && oldest.Time.Before(o.ModTime.Add(jobLag)), IgnoreMissing(err)
	case outcomeObject:
		if _, err := cl.state.Get(ctx, decisionKey(task, key)); !errors.Is(err, ErrNotFound) {
			return true, err
		}
		err = cl.each(ctx, cl.outcomes.Stream(), cl.outcomes.guard(task, key), func(m *message) error {
			used = used || m.record().Object() == o.Name
			return nil
		})
		if used || err != nil {
			return used, err
		}
	case checkpointObject:
	default:
		return true, nil
	}
	// A job that still has a checkpoint may need either kind.
	keys, err := cl.checkpoints.Keys(ctx, task+"."+key+".>")
	return len(keys) > 0, err
}

// sweepReviews closes items whose decider died between its two steps.
func (cl *Cleanup) sweepReviews(ctx context.Context) error {
	// A Scan would be quicker, but its buffer would add a third to a worker's memory.
	return cl.each(ctx, cl.outcomes.Stream(), cl.layout.Outcomes(wire.Review, "*", "*"), func(m *message) error {
		r := m.record()
		tokens := strings.Split(r.Subject, ".")
		current, err := cl.outcomes.Current(ctx, tokens[2], tokens[3])
		if err != nil || current.Seq == r.Seq {
			return IgnoreMissing(err)
		}
		return cl.outcomes.drop(ctx, r, false)
	})
}
