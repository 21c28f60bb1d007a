package store

import (
	"context"
	"errors"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/emend/emend/consumer/wire"
)

// ErrInProgress reports a job that a worker may be holding.
var ErrInProgress = errors.New("a worker has the job and would store it again: wait for its outcome, or pause the task, then try again")

// Forget erases all that is stored of one job, given its id or key: queued
// copies, checkpoints, outcomes, and the bad jobs and conflicts that bear its
// id. It returns how many messages that was.
func (s *Store) Forget(ctx context.Context, task, idOrKey string) (int, error) {
	if err := wire.ValidTask(task); err != nil {
		return 0, err
	}
	key := wire.Key(idOrKey)
	if _, err := s.Current(ctx, task, key); errors.Is(err, ErrNotFound) && wire.IsKey(idOrKey) {
		if _, err := s.Current(ctx, task, idOrKey); err == nil {
			key = idOrKey
		}
	}
	queued, err := s.queuedCopies(ctx, task, key)
	if err != nil {
		return 0, err
	}
	keys, err := s.relatedKeys(ctx, task, key)
	if err != nil {
		return 0, err
	}
	n := len(queued)
	for _, seq := range queued {
		err = errors.Join(err, s.remove(ctx, s.jobs, seq, true))
	}
	for key := range keys {
		erased, failed := s.erase(ctx, task, key)
		n, err = n+erased, errors.Join(err, failed)
	}
	return n, errors.Join(err, s.dropObjects(ctx, func(_, t, k string, _ *jetstream.ObjectInfo) (bool, error) {
		return t == task && keys[k], nil
	}))
}

// queuedCopies returns the sequences of the job's messages, unless a worker may be at work on one.
func (s *Store) queuedCopies(ctx context.Context, task, key string) ([]uint64, error) {
	var delivered uint64
	status, err := s.workers(ctx)
	if err != nil {
		return nil, err
	}
	if c, err := s.JS.Consumer(ctx, s.Jobs, task); err == nil && status.busyWith(task) {
		delivered = c.CachedInfo().Delivered.Stream
	}
	var seqs []uint64
	err = s.each(ctx, s.Jobs, s.Layout.Jobs(task), func(m *message) error {
		if id, _ := wire.Salvage(m.Data); wire.Key(id) != key {
			return nil
		}
		if seqs = append(seqs, m.Seq); m.Seq <= delivered {
			return ErrInProgress
		}
		return nil
	})
	return seqs, err
}

// relatedKeys returns key, and the keys of items that were filed under their message but bear the job's id.
func (s *Store) relatedKeys(ctx context.Context, task, key string) (map[string]bool, error) {
	keys := map[string]bool{key: true}
	scan := Scan{Subjects: []string{s.Layout.Outcomes(wire.Review, task, "*"), s.Layout.Outcomes(wire.Discarded, task, "*")}}
	return keys, s.Scan(ctx, scan, func(r *Record) error {
		if o, err := wire.DecodeOutcome(r.Data); err == nil && wire.Key(o.ID) == key {
			keys[o.Key] = true
		}
		return nil
	})
}

func (s *Store) erase(ctx context.Context, task, key string) (n int, err error) {
	checkpoints, err := s.CheckpointKeys(ctx, task+"."+key+".>")
	for name := range checkpoints {
		err = errors.Join(err, s.dropCheckpoint(ctx, name))
	}
	if _, missing := s.GetState(ctx, decisionKey(task, key)); missing == nil {
		n, err = 1, errors.Join(err, s.DropState(ctx, decisionKey(task, key)))
	}
	// Oldest first, so that a forget that is cut short never brings back an old outcome.
	return n, errors.Join(err, s.each(ctx, s.Outcomes, s.guard(task, key), func(m *message) error {
		n++
		return s.dropOutcome(ctx, m.record(), true)
	}))
}
