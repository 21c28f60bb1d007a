package store

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// Scan says which outcomes to read.
type Scan struct {
	// Subjects filters the outcomes stream. None means all of it.
	Subjects []string

	// From is the first sequence, and Since the earliest time. Zero means from the start.
	From  uint64
	Since time.Time

	// HeadersOnly leaves out the bodies.
	HeadersOnly bool

	// Follow keeps waiting for new outcomes, until the context ends.
	Follow bool

	// CaughtUp, unless nil, is called whenever no outcome is waiting to be read.
	CaughtUp func()
}

// scanBuffer bounds the bytes that a scan reads ahead, unless messages may be so large that it would hold few.
const scanBuffer = 4 << 20

// resetTime is how long a scan that is to end lets nats.go replace a lost consumer. Only Stop ends those tries
// while the server is away, but a Stop during a try that succeeds leaves the new subscription running.
const resetTime = time.Second

// Scan visits outcomes, oldest first, in bounded memory.
func (out *Outcomes) Scan(ctx context.Context, scan Scan, visit func(*Record) error) error {
	config := jetstream.OrderedConsumerConfig{
		FilterSubjects:    scan.Subjects,
		HeadersOnly:       scan.HeadersOnly,
		InactiveThreshold: 30 * time.Second,
	}
	switch {
	case scan.From > 0:
		config.DeliverPolicy = jetstream.DeliverByStartSequencePolicy
		config.OptStartSeq = scan.From
	case !scan.Since.IsZero():
		config.DeliverPolicy = jetstream.DeliverByStartTimePolicy
		config.OptStartTime = &scan.Since
	}
	consumer, err := out.stream.OrderedConsumer(ctx, config)
	if err != nil {
		return err
	}
	pending := consumer.CachedInfo().NumPending
	messages, err := consumer.Messages(out.readAhead(consumer))
	if err != nil {
		return err
	}
	defer out.dropConsumer(ctx, consumer)
	defer messages.Stop()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(resetTime, messages.Stop) })()

	for {
		if pending == 0 && scan.CaughtUp != nil {
			scan.CaughtUp()
		}
		if pending == 0 && !scan.Follow {
			return nil
		}
		var r *Record
		r, pending, err = next(ctx, consumer, messages)
		if r != nil {
			err = visit(r)
		}
		if errors.Is(err, ErrStop) {
			return nil
		}
		if err != nil {
			return err
		}
	}
}

// readAhead bounds what a scan asks for at a time. With a limit on both bytes and
// messages, the server's end-of-batch notices overflow the client's buffer under a slow visitor.
func (out *Outcomes) readAhead(consumer jetstream.Consumer) jetstream.PullMessagesOpt {
	const mostMessages = 32 // by default each may have a MiB
	if limit := consumer.CachedInfo().Config.MaxRequestBatch; limit > 0 {
		return jetstream.PullMaxMessages(min(limit, mostMessages))
	}
	return jetstream.PullMaxBytes(max(scanBuffer, 4*int(out.nc.MaxPayload())))
}

// next returns the next outcome, if one comes soon, and how many follow it.
func next(
	ctx context.Context, consumer jetstream.Consumer, messages jetstream.MessagesContext,
) (*Record, uint64, error) {
	soon, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	m, err := messages.Next(jetstream.NextContext(soon))
	switch {
	case ctx.Err() != nil:
		return nil, 0, ctx.Err()
	case errors.Is(err, context.DeadlineExceeded):
		// What was pending may have been deleted since. If the server is away, keep waiting.
		if info, err := consumer.Info(ctx); err == nil {
			return nil, info.NumPending, nil
		}
		return nil, 1, nil
	case err != nil:
		return nil, 0, err
	}
	meta, err := m.Metadata()
	if err != nil {
		return nil, 0, err
	}
	return recordOf(m, meta), meta.NumPending, nil
}

// dropConsumer deletes a short-lived consumer. One that is missed expires by itself.
func (out *Outcomes) dropConsumer(ctx context.Context, consumer jetstream.Consumer) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	if info := consumer.CachedInfo(); info != nil {
		_ = out.stream.DeleteConsumer(ctx, info.Name)
	}
}

// Count returns how many outcomes are stored on a subject.
func (out *Outcomes) Count(ctx context.Context, subject string) (uint64, error) {
	consumer, err := out.stream.CreateConsumer(ctx, jetstream.ConsumerConfig{
		FilterSubject:     subject,
		AckPolicy:         jetstream.AckNonePolicy,
		MemoryStorage:     true,
		Replicas:          1,
		InactiveThreshold: 10 * time.Second,
	})
	if err != nil {
		return 0, err
	}
	defer out.dropConsumer(ctx, consumer)
	return consumer.CachedInfo().NumPending, nil
}

// readerAckWait is how long a dead reader's result waits for another.
const readerAckWait = 30 * time.Second

// Reader finds or creates a durable consumer of the outcomes.
func (out *Outcomes) Reader(ctx context.Context, name, subject string) (jetstream.Consumer, error) {
	consumer, err := out.js.Consumer(ctx, out.Stream(), name)
	if errors.Is(err, jetstream.ErrConsumerNotFound) {
		consumer, err = out.js.CreateConsumer(ctx, out.Stream(), jetstream.ConsumerConfig{
			Durable: name, FilterSubject: subject, AckPolicy: jetstream.AckExplicitPolicy, AckWait: readerAckWait,
		})
	}
	if err != nil {
		return nil, err
	}
	have := consumer.CachedInfo().Config
	if have.FilterSubject != subject || have.AckPolicy != jetstream.AckExplicitPolicy {
		const refusal = "the name belongs to a consumer that does not read %s with explicit acks: choose another"
		return nil, fmt.Errorf(refusal, subject)
	}
	return consumer, nil
}
