package store

import (
	"context"
	"time"

	"github.com/emend/emend/consumer/wire"
)

// OldestReview returns when a task's oldest review item was stored, or zero if it has none.
func (s *Store) OldestReview(ctx context.Context, task string) (time.Time, error) {
	if err := wire.ValidTask(task); err != nil {
		return time.Time{}, err
	}
	m, err := s.get(ctx, s.Outcomes, nextOn(s.Layout.Outcomes(wire.Review, task, "*"), 1))
	if err != nil {
		return time.Time{}, ignoreMissing(err)
	}
	return m.Time, nil
}
