package store

import "context"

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

func (s *Store) outcome(ctx context.Context, query string) (*Record, error) {
	m, err := s.get(ctx, s.Outcomes, query)
	if err != nil {
		return nil, err
	}
	return m.record(), nil
}
