package store

import "context"

// At returns the outcome at a sequence, or [ErrNotFound].
func (s *Store) At(ctx context.Context, seq uint64) (*Record, error) {
	m, err := s.get(ctx, s.Outcomes, atSeq(seq))
	if err != nil {
		return nil, err
	}
	return m.record(), nil
}

// LastSeq is the sequence of the newest outcome ever written.
func (s *Store) LastSeq(ctx context.Context) (uint64, error) {
	stream, err := s.JS.Stream(ctx, s.Outcomes)
	if err != nil {
		return 0, err
	}
	return stream.CachedInfo().State.LastSeq, nil
}
