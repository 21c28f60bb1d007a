package client

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/emend/emend/consumer/wire"
)

// sending is one job on its way into the queue.
//
// Two copies of a job that are queued together could each be paid for, so the
// message carries an id by which the broker refuses a copy. The broker also
// remembers the ids of jobs that were cancelled, answered or never stored, so
// its refusal counts only when the first copy is seen in the queue.
type sending struct {
	ticket *Ticket
	name   string
	msg    *nats.Msg
	future jetstream.PubAckFuture
}

// enqueue publishes the jobs that are not answered, and returns the tickets up to the first that is not in the queue.
func (c *Client) enqueue(ctx context.Context, jobs []wire.Job, tickets []Ticket) ([]Ticket, error) {
	var sent []sending
	var err error
	for i := 0; i < len(jobs) && err == nil; i++ {
		if tickets[i].Standing == Answered {
			continue
		}
		s := sending{ticket: &tickets[i]}
		if err = c.send(ctx, &s, &jobs[i]); err == nil {
			sent = append(sent, s)
		}
	}
	err = errors.Join(err, c.concurrently(ctx, len(sent), func(ctx context.Context, i int) error { return c.confirm(ctx, &sent[i]) }))
	for i, t := range tickets {
		if t.Standing != Answered && t.Seq == 0 {
			return tickets[:i], c.store.QueueError(err)
		}
	}
	return tickets, nil
}

func (c *Client) send(ctx context.Context, s *sending, job *wire.Job) error {
	t := s.ticket
	err := c.persist(ctx, func() (err error) {
		s.msg, err = c.store.JobMessage(ctx, t.Task, job)
		return err
	})
	if err != nil {
		return fmt.Errorf("job %.80q: %w", t.ID, err)
	}
	// Meta is left out: it does not make another job.
	terms, err := wire.Encode(&wire.Job{ID: job.ID, Budget: job.Budget, Deadline: job.Deadline, Model: job.Model, After: job.After})
	if err != nil {
		return err
	}
	s.name = wire.Key(t.Task + t.Fingerprint + string(terms))
	s.msg.Header = nats.Header{jetstream.MsgIDHeader: {s.name}}
	s.future, _ = c.publisher.PublishMsgAsync(s.msg) // without one, confirm publishes again
	return nil
}

// codeCopyUnderWay is a cluster's answer while it is storing, or once failed to store, a message with the same id.
const codeCopyUnderWay jetstream.ErrorCode = 10158

// confirm returns nil once the job is known to be in the queue. It may be called again after an error.
func (c *Client) confirm(ctx context.Context, s *sending) error {
	for id := s.name; ; {
		ack, err := c.acknowledged(ctx, s, id)
		if e, ok := errors.AsType[*jetstream.APIError](err); ok && e.ErrorCode == codeCopyUnderWay {
			id = ""
			continue
		} else if err != nil {
			return err
		}
		if !ack.Duplicate {
			s.ticket.Seq, s.ticket.MessageKey = ack.Sequence, wire.MessageKey(s.msg.Data)
			return nil
		}
		first, err := c.store.QueuedJob(ctx, ack.Sequence)
		if err == nil && first.Header.Get(jetstream.MsgIDHeader) == id {
			c.adopt(ctx, s, ack.Sequence, first)
			return nil
		} else if err != nil && !errors.Is(err, ErrNotFound) {
			return err
		}
		// Every producer derives the same next id, and so finds this copy in turn.
		id = wire.Key(id + strconv.FormatUint(ack.Sequence, 10))
	}
}

// acknowledged takes the answer to the pipelined publish, and after that publishes anew, under id.
func (c *Client) acknowledged(ctx context.Context, s *sending, id string) (*jetstream.PubAck, error) {
	future := s.future
	if s.future = nil; future == nil {
		return c.publisher.PublishMsg(ctx, &nats.Msg{Subject: s.msg.Subject, Data: s.msg.Data}, jetstream.WithMsgID(id))
	}
	select {
	case ack := <-future.Ok():
		return ack, nil
	case err := <-future.Err():
		return nil, err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// adopt has the ticket stand for the copy that was queued first.
func (c *Client) adopt(ctx context.Context, s *sending, seq uint64, first *nats.Msg) {
	s.ticket.Standing, s.ticket.Seq, s.ticket.MessageKey = Repeated, seq, wire.MessageKey(first.Data)
	if bytes.Equal(first.Data, s.msg.Data) {
		return
	}
	if unsent, err := wire.DecodeJob(s.msg.Data); err == nil {
		_ = c.store.ReleaseJob(ctx, s.ticket.Task, unsent) // or else a worker's sweep does
	}
}
