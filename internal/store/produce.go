package store

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/emend/emend/consumer/wire"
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

// HasWorker reports whether a running worker knows a task.
func (s *Store) HasWorker(ctx context.Context, task string) (bool, error) {
	f, err := s.workers(ctx)
	if err != nil {
		return false, err
	}
	return f.of(task).Workers > 0, nil
}

// ResetQueue empties a task's queue and forgets its deliveries, in a store that
// no worker is using. With keep, jobs that are queued again go on from their
// checkpoints, and the calls that they lost no longer count against them.
func (s *Store) ResetQueue(ctx context.Context, task string, keep bool) error {
	if err := s.JS.DeleteConsumer(ctx, s.Jobs, task); err != nil && !errors.Is(err, jetstream.ErrConsumerNotFound) {
		return err
	}
	if err := s.jobs.Purge(ctx, jetstream.WithPurgeSubject(s.Layout.Jobs(task))); err != nil {
		return err
	}
	if !keep {
		return s.sweep(ctx, task, time.Now())
	}
	keys, err := s.CheckpointKeys(ctx, task+".>")
	for key := range keys {
		err = errors.Join(err, IgnoreMissing(s.pardon(ctx, key)))
	}
	return err
}

func (s *Store) pardon(ctx context.Context, key string) error {
	c, err := s.checkpointEntry(ctx, key)
	if err != nil || c.State.Lost+c.Crashes == 0 {
		return err
	}
	c.State.Lost, c.Crashes = 0, 0
	data, err := wire.Encode(c)
	if err != nil {
		return err
	}
	kv, err := s.checkpointBucket(ctx)
	if err == nil {
		_, err = kv.Put(ctx, key, data)
	}
	return err
}
