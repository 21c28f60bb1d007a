package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/store"
)

// sending is one job on its way into the queue. It has arrived once its ticket has a sequence.
//
// Two copies of a job that are queued together could each be paid for, so the
// message carries an id by which the broker refuses a copy. The broker also
// remembers the ids of jobs that were cancelled, answered or never stored, so
// its refusal counts only when the first copy is seen in the queue.
type sending struct {
	ticket *Ticket
	msg    *nats.Msg

	// name is the same for all copies of the job, and starts the message's id.
	name, id string

	// first is where the broker says that a copy is.
	first uint64
}

func (s *sending) arrived() bool { return s.ticket.Seq > 0 }

// nameOf returns the name in a queued message's id.
func nameOf(msg *nats.Msg) string {
	name, _, _ := strings.Cut(msg.Header.Get(jetstream.MsgIDHeader), ".")
	return name
}

// place is where a job is in the queue.
type place struct {
	seq        uint64
	messageKey string
}

func (t *Ticket) repeats(p place) {
	t.Standing = Repeated
	t.Seq = p.seq
	t.MessageKey = p.messageKey
}

// The broker remembers ids for two minutes only, so a batch also reads the head
// of the queue. A copy of a job in a longer queue is delivered after that job is answered.
const (
	headJobs  = 2048
	headBytes = 32 << 20
)

func (c *Client) queueHead(ctx context.Context, task string) (map[string]place, error) {
	head := map[string]place{}
	var jobs, size int
	return head, c.store.Queue.Each(ctx, task, func(seq uint64, msg *nats.Msg) error {
		head[nameOf(msg)] = place{seq, wire.MessageKey(msg.Data)}
		jobs++
		size += len(msg.Data)
		if jobs == headJobs || size > headBytes {
			return store.ErrStop
		}
		return nil
	})
}

// enqueue publishes the jobs that are neither answered nor queued, and returns the tickets up to the first that failed.
func (b *Batch) enqueue(ctx context.Context, jobs []wire.Job, tickets []Ticket) ([]Ticket, error) {
	c := b.client
	var left []*sending
	var unsent, err error
	for i := 0; i < len(jobs) && unsent == nil; i++ {
		var s *sending
		s, unsent = b.prepare(ctx, &jobs[i], &tickets[i])
		if s != nil {
			left = append(left, s)
		}
	}
	for len(left) > 0 && err == nil {
		err = c.persist(ctx, func() error {
			err := c.publish(ctx, left)
			err = cmp.Or(err, c.verify(ctx, b.task, left))
			left = slices.DeleteFunc(left, (*sending).arrived)
			return err
		})
	}
	if i := slices.IndexFunc(tickets, func(t Ticket) bool { return t.Standing != Answered && t.Seq == 0 }); i >= 0 {
		return tickets[:i], c.store.Queue.Explain(cmp.Or(err, unsent))
	}
	return tickets, nil
}

// prepare returns nil for a job that need not be sent.
func (b *Batch) prepare(ctx context.Context, job *wire.Job, t *Ticket) (*sending, error) {
	if t.Standing == Answered {
		return nil, nil
	}
	// Meta is left out: it does not make another job.
	terms, err := wire.Encode(&wire.Job{
		ID: job.ID, Budget: job.Budget, Deadline: job.Deadline, Model: job.Model, After: job.After,
		Validator: job.Validator,
	})
	if job.Redo != (wire.Redo{}) {
		terms = fmt.Append(terms, job.Redo)
	}
	s := &sending{ticket: t, name: wire.Key(t.Task + t.Fingerprint + string(terms))}
	if p, queued := b.head[s.name]; queued && err == nil {
		t.repeats(p)
		return nil, nil
	}
	s.id = s.name
	if err := b.client.persist(ctx, func() (err error) {
		s.msg, err = b.client.store.Queue.Message(ctx, t.Task, job)
		return err
	}); err != nil {
		return nil, fmt.Errorf("job %.80q: %w", t.ID, err)
	}
	return s, nil
}

// codeCopyUnderWay is a cluster's answer while it is storing, or once failed to store, a message with the same id.
const codeCopyUnderWay jetstream.ErrorCode = 10158

// publish sends the messages in order, and then takes the broker's answers. It returns the first error.
func (c *Client) publish(ctx context.Context, all []*sending) (failed error) {
	futures := make([]jetstream.PubAckFuture, 0, len(all))
	for _, s := range all {
		msg := &nats.Msg{Subject: s.msg.Subject, Header: maps.Clone(s.msg.Header), Data: s.msg.Data}
		future, err := c.publisher.PublishMsgAsync(msg, jetstream.WithMsgID(s.id))
		if err != nil {
			failed = err
			break
		}
		futures = append(futures, future)
	}
	for i, future := range futures {
		select {
		case ack := <-future.Ok():
			s := all[i]
			if ack.Duplicate {
				s.first = max(ack.Sequence, 1)
			} else {
				s.ticket.Seq = ack.Sequence
				s.ticket.MessageKey = wire.MessageKey(s.msg.Data)
			}
		case err := <-future.Err():
			if e, ok := errors.AsType[*jetstream.APIError](err); ok && e.ErrorCode == codeCopyUnderWay {
				all[i].id = ""
			} else {
				failed = cmp.Or(failed, err)
			}
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return failed
}

// verify looks for the copies that the broker says it has. A job whose copy is not there gets a new id.
func (c *Client) verify(ctx context.Context, task string, all []*sending) error {
	refused := slices.DeleteFunc(slices.Clone(all), func(s *sending) bool { return s.first == 0 || s.arrived() })
	if len(refused) == 0 {
		return nil
	}
	var oldest uint64
	if err := c.store.Queue.Each(ctx, task, func(seq uint64, _ *nats.Msg) error {
		oldest = seq
		return store.ErrStop
	}); err != nil {
		return err
	}
	return c.concurrently(ctx, len(refused), func(ctx context.Context, i int) error {
		s := refused[i]
		if oldest > 0 && s.first >= oldest {
			first, err := c.store.Queue.At(ctx, s.first)
			if err == nil && nameOf(first) == s.name {
				// If the refused copy had an object, a sweep deletes that.
				s.ticket.repeats(place{s.first, wire.MessageKey(first.Data)})
				return nil
			}
			if err != nil && !errors.Is(err, ErrNotFound) {
				return err
			}
		}
		// Every producer derives the same next id, and so finds this copy in turn.
		s.id = s.name + "." + wire.Key(s.id + strconv.FormatUint(s.first, 10))[:8]
		s.first = 0
		return nil
	})
}
