package store

import (
	"context"
	"time"

	"github.com/emend/emend/consumer/wire"
)

// At returns the outcome at a sequence, or [ErrNotFound].
func (s *Store) At(ctx context.Context, seq uint64) (*Record, error) {
	return s.outcome(ctx, atSeq(seq))
}

// LastSeq is the sequence of the newest outcome ever written.
func (s *Store) LastSeq(ctx context.Context) (uint64, error) {
	stream, err := s.JS.Stream(ctx, s.Outcomes)
	if err != nil {
		return 0, err
	}
	return stream.CachedInfo().State.LastSeq, nil
}

// Next returns the first outcome on a subject from a sequence on, or [ErrNotFound].
func (s *Store) Next(ctx context.Context, subject string, from uint64) (*Record, error) {
	return s.outcome(ctx, nextOn(subject, from))
}

// OldestReview returns when a task's oldest review item was stored, or zero if it has none.
func (s *Store) OldestReview(ctx context.Context, task string) (time.Time, error) {
	if err := wire.ValidTask(task); err != nil {
		return time.Time{}, err
	}
	m, err := s.get(ctx, s.Outcomes, nextOn(s.Layout.Outcomes(wire.Review, task, "*"), 1))
	if err != nil {
		return time.Time{}, IgnoreMissing(err)
	}
	return m.Time, nil
}

func (s *Store) outcome(ctx context.Context, query string) (*Record, error) {
	m, err := s.get(ctx, s.Outcomes, query)
	if err != nil {
		return nil, err
	}
	return m.record(), nil
}
