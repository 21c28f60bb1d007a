package store

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// Publisher returns a handle for pipelined publishing, on which every publish ends in an ack or an error.
func (s *Store) Publisher() (jetstream.JetStream, error) {
	return jetstream.NewWithAPIPrefix(s.nc, s.api, jetstream.WithDefaultTimeout(requestTimeout), jetstream.WithPublishAsyncTimeout(requestTimeout))
}

// QueuedJob returns the message at a sequence of the queue, or [ErrNotFound] once it has left.
func (s *Store) QueuedJob(ctx context.Context, seq uint64) (*nats.Msg, error) {
	m, err := s.get(ctx, s.Jobs, atSeq(seq))
	if err != nil {
		return nil, err
	}
	return &nats.Msg{Subject: m.Subject, Header: m.header(), Data: m.Data}, nil
}

// EachQueued visits a task's queued messages, oldest first, until visit returns [ErrStop].
func (s *Store) EachQueued(ctx context.Context, task string, visit func(seq uint64, msg *nats.Msg) error) error {
	err := s.each(ctx, s.Jobs, s.Layout.Jobs(task), func(m *message) error {
		return visit(m.Seq, &nats.Msg{Subject: m.Subject, Header: m.header(), Data: m.Data})
	})
	if errors.Is(err, ErrStop) {
		return nil
	}
	return err
}

// Extent returns how many outcomes are stored, of all tasks, and the last sequence given to one.
func (s *Store) Extent(ctx context.Context) (count, last uint64, err error) {
	stream, err := s.JS.Stream(ctx, s.Outcomes)
	if err != nil {
		return 0, 0, err
	}
	return stream.CachedInfo().State.Msgs, stream.CachedInfo().State.LastSeq, nil
}

// HasWorker reports whether a running worker knows a task.
func (s *Store) HasWorker(ctx context.Context, task string) (bool, error) {
	f, err := s.workers(ctx)
	if err != nil {
		return false, err
	}
	return f.of(task).Workers > 0, nil
}

// ResetQueue empties a task's queue and forgets its deliveries, in a store that
// no worker is using. Jobs that are queued again go on from their checkpoints,
// unless those are dropped as well.
func (s *Store) ResetQueue(ctx context.Context, task string, dropCheckpoints bool) error {
	if err := s.JS.DeleteConsumer(ctx, s.Jobs, task); err != nil && !errors.Is(err, jetstream.ErrConsumerNotFound) {
		return err
	}
	if err := s.jobs.Purge(ctx, jetstream.WithPurgeSubject(s.Layout.Jobs(task))); err != nil || !dropCheckpoints {
		return err
	}
	return s.sweep(ctx, task, time.Now())
}
