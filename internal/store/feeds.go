package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"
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

// Feeds brings tasks their work, through durable consumers.
type Feeds struct {
	*broker
	queue    *Queue
	outcomes *Outcomes
}

// Consumer creates or validates the durable consumer that all workers share for a feed.
func (fs *Feeds) Consumer(ctx context.Context, f Feed, ackWait time.Duration) (jetstream.Consumer, error) {
	want := jetstream.ConsumerConfig{
		Durable: f.Task, FilterSubject: fs.layout.Jobs(f.Task), AckPolicy: jetstream.AckExplicitPolicy,
		AckWait: ackWait, MaxDeliver: -1, MaxAckPending: -1, MaxWaiting: 10_000, Metadata: stamp(),
	}
	if f.Stream != "" {
		if err := fs.checkSource(ctx, f); err != nil {
			return nil, err
		}
		want.Durable = fs.sourceConsumer(f.Task)
		want.FilterSubject = f.Subject
		if f.OnlyNew {
			want.DeliverPolicy = jetstream.DeliverNewPolicy
		}
	}
	stream := cmp.Or(f.Stream, fs.queue.Stream())
	c, err := fs.js.Consumer(ctx, stream, want.Durable)
	if errors.Is(err, jetstream.ErrConsumerNotFound) {
		c, err = fs.js.CreateConsumer(ctx, stream, want)
	}
	if errors.Is(err, jetstream.ErrConsumerExists) {
		c, err = fs.js.Consumer(ctx, stream, want.Durable)
	}
	if isObstructed(err) {
		err = fmt.Errorf("%w: %w: remove the consumer that is in the way", ErrUnfit, err)
	}
	if err != nil {
		return nil, fmt.Errorf("consumer %s of stream %s: %w", want.Durable, stream, err)
	}
	if couldStrandJobs(c.CachedInfo().Config, want) {
		const refusal = "%w: consumer %s of stream %s could strand jobs: " +
			"it needs explicit acks, unlimited deliveries, no backoff and the filter %q. " +
			"Delete it with `nats consumer rm %[3]s %[2]s`, which loses no job, and emend makes a new one"
		return nil, fmt.Errorf(refusal, ErrUnfit, want.Durable, stream, want.FilterSubject)
	}
	return c, nil
}

// isObstructed reports whether err says that some other consumer is in the way.
func isObstructed(err error) bool {
	code := errorCode(err)
	return code == codeFilterTaken || code == codeTooManyConsumers || errors.Is(err, jetstream.ErrNotPullConsumer)
}

func couldStrandJobs(have, want jetstream.ConsumerConfig) bool {
	limitsDeliveries := have.MaxDeliver > 0 || len(have.BackOff) > 0
	deliversWholeJobs := !have.HeadersOnly && have.FilterSubject == want.FilterSubject
	return limitsDeliveries || !deliversWholeJobs || have.AckPolicy != want.AckPolicy
}
