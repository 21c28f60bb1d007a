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
// jobs that are gone, and review items that have been replaced.
func (cl *Cleanup) Sweep(ctx context.Context, cutoff time.Time) error {
	return errors.Join(cl.sweep(ctx, "*", cutoff), cl.objects.sweepChunks(ctx, cutoff), cl.sweepReviews(ctx))
}

func (cl *Cleanup) sweep(ctx context.Context, only string, cutoff time.Time) error {
	if err := cl.sweepCheckpoints(ctx, only); err != nil {
		return err
	}
	return cl.objects.dropIf(ctx, func(kind, task, key string, o *jetstream.ObjectInfo) (bool, error) {
		if only != "*" && task != only || o.ModTime.After(cutoff) {
			return false, nil
		}
		used, err := cl.pointedTo(ctx, kind, task, key, o)
		return !used, err
	})
}

func (cl *Cleanup) sweepCheckpoints(ctx context.Context, task string) error {
	keys, err := cl.checkpoints.Keys(ctx, task+".>")
	for key := range keys {
		c, err := cl.checkpoints.stored(ctx, key)
		if err != nil {
			continue
		}
		if held, err := cl.hasMessage(ctx, c.Stream, c.Seq); err == nil && !held {
			if err := cl.checkpoints.dropKey(ctx, key); err != nil {
				return err
			}
		}
	}
	return err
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
