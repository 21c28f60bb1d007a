package store

import (
	"context"
	"time"

	"github.com/emend/emend/consumer/wire"
)

// At returns the outcome at a sequence, or [ErrNotFound].
func (out *Outcomes) At(ctx context.Context, seq uint64) (*Record, error) {
	return out.outcome(ctx, atSeq(seq))
}

// LastSeq is the sequence of the newest outcome ever written.
func (out *Outcomes) LastSeq(ctx context.Context) (uint64, error) {
	stream, err := out.js.Stream(ctx, out.Stream())
	if err != nil {
		return 0, err
	}
	return stream.CachedInfo().State.LastSeq, nil
}

// Next returns the first outcome on a subject from a sequence on, or [ErrNotFound].
func (out *Outcomes) Next(ctx context.Context, subject string, from uint64) (*Record, error) {
	return out.outcome(ctx, nextOn(subject, from))
}

// OldestReview returns when a task's oldest review item was stored, or zero if it has none.
func (out *Outcomes) OldestReview(ctx context.Context, task string) (time.Time, error) {
	if err := wire.ValidTask(task); err != nil {
		return time.Time{}, err
	}
	m, err := out.get(ctx, out.Stream(), nextOn(out.layout.Outcomes(wire.Review, task, "*"), 1))
	if err != nil {
		return time.Time{}, IgnoreMissing(err)
	}
	return m.Time, nil
}

func (out *Outcomes) outcome(ctx context.Context, query string) (*Record, error) {
	m, err := out.get(ctx, out.Stream(), query)
	if err != nil {
		return nil, err
	}
	return m.record(), nil
}
