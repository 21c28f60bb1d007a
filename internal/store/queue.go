package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/emend/emend/consumer/wire"
)

// DefaultAckWait is how long a dead worker's jobs wait for another.
const DefaultAckWait = 30 * time.Second

// Feed says where a task's work comes from. With only Task set, that is its queue.
type Feed struct {
	Task string

	// Stream and Subject name someone else's stream, whose messages are not jobs.
	Stream, Subject string

	// OnlyNew skips what that stream held before the task first ran.
	OnlyNew bool
}

// Consumer creates or validates the durable consumer that all workers share for a feed.
func (s *Store) Consumer(ctx context.Context, f Feed, ackWait time.Duration) (jetstream.Consumer, error) {
	want := jetstream.ConsumerConfig{
		Durable: f.Task, FilterSubject: s.Layout.Jobs(f.Task), AckPolicy: jetstream.AckExplicitPolicy,
		AckWait: ackWait, MaxDeliver: -1, MaxAckPending: -1, MaxWaiting: 10_000, Metadata: stamp(),
	}
	if f.Stream != "" {
		if err := s.checkSource(ctx, f); err != nil {
			return nil, err
		}
		want.Durable, want.FilterSubject = s.sourceConsumer(f.Task), f.Subject
		if f.OnlyNew {
			want.DeliverPolicy = jetstream.DeliverNewPolicy
		}
	}
	stream := cmp.Or(f.Stream, s.Jobs)
	c, err := s.JS.Consumer(ctx, stream, want.Durable)
	if errors.Is(err, jetstream.ErrConsumerNotFound) {
		c, err = s.JS.CreateConsumer(ctx, stream, want)
	}
	if errors.Is(err, jetstream.ErrConsumerExists) {
		c, err = s.JS.Consumer(ctx, stream, want.Durable)
	}
	if code := errorCode(err); code == codeFilterTaken || code == codeTooManyConsumers || errors.Is(err, jetstream.ErrNotPullConsumer) {
		err = fmt.Errorf("%w: %w: remove the consumer that is in the way", ErrUnfit, err)
	}
	if err != nil {
		return nil, fmt.Errorf("consumer %s of stream %s: %w", want.Durable, stream, err)
	}
	have := c.CachedInfo().Config
	if have.AckPolicy != want.AckPolicy || have.MaxDeliver > 0 || len(have.BackOff) > 0 || have.HeadersOnly || have.FilterSubject != want.FilterSubject {
		return nil, fmt.Errorf("%w: consumer %s of stream %s could strand jobs: it needs explicit acks, unlimited deliveries, no backoff and the filter %q. "+
			"Delete it with `nats consumer rm %[3]s %[2]s`, which loses no job, and emend makes a new one", ErrUnfit, want.Durable, stream, want.FilterSubject)
	}
	return c, nil
}

// Queued returns, by task, how many jobs are queued or in progress.
func (s *Store) Queued(ctx context.Context) (map[string]uint64, error) {
	subjects, err := s.subjects(ctx, s.Jobs, s.Layout.Jobs("*"))
	tasks := make(map[string]uint64, len(subjects))
	for subject, n := range subjects {
		tasks[subject[len(s.Layout.Jobs("")):]] = n
	}
	return tasks, err
}

// Cancel drops a task's queued jobs, and returns how many there were. Workers
// drop those that they hold, except that a call in flight is finished.
func (s *Store) Cancel(ctx context.Context, task string) (uint64, error) {
	if err := wire.ValidTask(task); err != nil {
		return 0, err
	}
	began := time.Now()
	queued, err := s.Queued(ctx)
	if err != nil {
		return 0, err
	}
	last, err := s.get(ctx, s.Jobs, lastOn(s.Layout.Jobs(task)))
	if err != nil {
		return 0, IgnoreMissing(err)
	}
	if err := s.jobs.Purge(ctx, jetstream.WithPurgeSubject(s.Layout.Jobs(task)), jetstream.WithPurgeSequence(last.Seq+1)); err != nil {
		return 0, err
	}
	if err := s.PutState(ctx, CancelKey+task, strconv.AppendUint(nil, last.Seq, 10), time.Hour); err != nil {
		return 0, err
	}
	// What is newer may belong to a job that is being submitted just now, and is left to the sweep.
	return queued[task], s.sweep(ctx, task, began.Add(-objectTimeout))
}
