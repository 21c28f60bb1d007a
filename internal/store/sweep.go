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
func (s *Store) Sweep(ctx context.Context, cutoff time.Time) error {
	return errors.Join(s.sweep(ctx, "*", cutoff), s.sweepChunks(ctx, cutoff), s.sweepReviews(ctx))
}

func (s *Store) sweep(ctx context.Context, only string, cutoff time.Time) error {
	if err := s.sweepCheckpoints(ctx, only); err != nil {
		return err
	}
	return s.dropObjects(ctx, func(kind, task, key string, o *jetstream.ObjectInfo) (bool, error) {
		if only != "*" && task != only || o.ModTime.After(cutoff) {
			return false, nil
		}
		used, err := s.pointedTo(ctx, kind, task, key, o)
		return !used, err
	})
}

func (s *Store) sweepCheckpoints(ctx context.Context, task string) error {
	keys, err := s.CheckpointKeys(ctx, task+".>")
	for key := range keys {
		c, err := s.checkpointEntry(ctx, key)
		if err != nil {
			continue
		}
		if held, err := s.Holds(ctx, c.Stream, c.Seq); err == nil && !held {
			if err := s.dropCheckpoint(ctx, key); err != nil {
				return err
			}
		}
	}
	return err
}

// jobLag is the longest that a producer may take between storing a job's object and enqueuing it.
const jobLag = time.Hour

func (s *Store) pointedTo(ctx context.Context, kind, task, key string, o *jetstream.ObjectInfo) (used bool, err error) {
	switch kind {
	case jobObject:
		oldest, err := s.get(ctx, s.Jobs, nextOn(s.Layout.Jobs(task), 1))
		return err == nil && oldest.Time.Before(o.ModTime.Add(jobLag)), IgnoreMissing(err)
	case outcomeObject:
		if _, err := s.GetState(ctx, decisionKey(task, key)); !errors.Is(err, ErrNotFound) {
			return true, err
		}
		err = s.each(ctx, s.Outcomes, s.guard(task, key), func(m *message) error {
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
	keys, err := s.CheckpointKeys(ctx, task+"."+key+".>")
	return len(keys) > 0, err
}

// sweepReviews closes items whose decider died between its two steps.
func (s *Store) sweepReviews(ctx context.Context) error {
	// A Scan would be quicker, but its buffer would add a third to a worker's memory.
	return s.each(ctx, s.Outcomes, s.Layout.Outcomes(wire.Review, "*", "*"), func(m *message) error {
		r := m.record()
		tokens := strings.Split(r.Subject, ".")
		current, err := s.Current(ctx, tokens[2], tokens[3])
		if err != nil || current.Seq == r.Seq {
			return IgnoreMissing(err)
		}
		return s.dropOutcome(ctx, r, false)
	})
}
