package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/recheck"
	"github.com/emend/emend/internal/store"
)

// Wait returns the outcome of a submitted job, which may be a fallback: look at
// its status. It is never one for another input, nor one that the job is to
// replace. A job that has been cancelled gives [ErrDropped]. As with [Client.Get],
// a value that fails today's checks comes as a fallback.
func (c *Client) Wait(ctx context.Context, t Ticket) (*wire.Outcome, error) {
	o, err := c.await(ctx, t)
	if err != nil {
		return nil, err
	}
	return c.vet(ctx, recheck.NewChecker(c.store), o)
}

// await returns the job's outcome as it is stored.
func (c *Client) await(ctx context.Context, t Ticket) (*wire.Outcome, error) {
	var subjects []string
	if t.Standing != Answered {
		subjects = c.subjectsOf(t.Task, wire.Key(t.ID), t.MessageKey)
	}
	var o *wire.Outcome
	err := c.watch(ctx, subjects, func() (found bool, err error) {
		o, err = c.peek(ctx, t)
		return o != nil, err
	})
	return o, err
}

// Peek is [Client.Wait] with no waiting: it returns [ErrNotFound] while the job is queued.
func (c *Client) Peek(ctx context.Context, t Ticket) (*wire.Outcome, error) {
	o, err := c.peek(ctx, t)
	if o == nil {
		return nil, cmp.Or(err, ErrNotFound)
	}
	return c.vet(ctx, recheck.NewChecker(c.store), o)
}

// peek is [Client.look] through an outage.
func (c *Client) peek(ctx context.Context, t Ticket) (o *wire.Outcome, err error) {
	err = c.persist(ctx, func() error {
		o, err = c.look(ctx, t)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("waiting for job %.80q: %w", t.ID, err)
	}
	return o, nil
}

// WaitFor is [Client.Get] once the id or key has an outcome. Without a ticket it cannot tell
// whether such a job is queued, nor which input the outcome is for.
func (c *Client) WaitFor(ctx context.Context, task, idOrKey string) (*wire.Outcome, error) {
	var o *wire.Outcome
	err := c.watch(ctx, c.subjectsOf(task, wire.Key(idOrKey), idOrKey), func() (found bool, err error) {
		o, err = c.Get(ctx, task, idOrKey)
		return o != nil, store.IgnoreMissing(err)
	})
	return o, err
}

// watch calls look until that finds what it looks for: whenever an outcome is written to a subject, and now and then.
func (c *Client) watch(ctx context.Context, subjects []string, look func() (found bool, err error)) error {
	hint, stop := c.hints(subjects)
	defer stop()
	for pause := 50 * time.Millisecond; ; pause = min(2*pause, time.Second) {
		if found, err := look(); found || err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-hint:
			pause = time.Millisecond
		case <-time.After(pause):
		}
	}
}

// WaitAll is [Client.Wait] for each ticket in turn, and reads ahead. It ends with the first error.
func (c *Client) WaitAll(ctx context.Context, tickets []Ticket) iter.Seq2[*wire.Outcome, error] {
	return func(yield func(*wire.Outcome, error) bool) {
		checker := recheck.NewChecker(c.store)
		for part := range slices.Chunk(tickets, inFlight) {
			ready := make([]*store.Record, len(part))
			_ = c.concurrently(ctx, len(part), func(ctx context.Context, i int) error {
				ready[i], _ = c.own(ctx, part[i]) // Wait meets any error again
				return nil
			})
			for i, t := range part {
				o, err := c.load(ctx, ready[i])
				if o == nil {
					o, err = c.await(ctx, t)
				}
				if err == nil {
					o, err = c.vet(ctx, checker, o)
				}
				if !yield(o, err) || err != nil {
					return
				}
			}
		}
	}
}

// subjectsOf returns the subjects of the outcomes under those of the keys that are well formed.
func (c *Client) subjectsOf(task string, keys ...string) (subjects []string) {
	for _, key := range keys {
		if wire.ValidTask(task) == nil && wire.IsKey(key) {
			subjects = append(subjects, c.store.Layout.Outcomes(wire.AnyKind, task, key))
		}
	}
	return subjects
}

// hints tells when an outcome is being written to one of the subjects. The stream may yet
// refuse it, and a hint may be lost, so they only say when it is worth looking.
func (c *Client) hints(subjects []string) (hint <-chan struct{}, stop func()) {
	hints := make(chan struct{}, 1)
	var subscriptions []*nats.Subscription
	for _, subject := range subjects {
		s, err := c.store.Conn().Subscribe(subject, func(*nats.Msg) {
			select {
			case hints <- struct{}{}:
			default: // one that waits is enough
			}
		})
		if err == nil {
			subscriptions = append(subscriptions, s)
		}
	}
	return hints, func() {
		for _, s := range subscriptions {
			_ = s.Unsubscribe() // it fails only when the connection is closed
		}
	}
}

// look returns the job's outcome, or nil while it is queued.
func (c *Client) look(ctx context.Context, t Ticket) (*wire.Outcome, error) {
	r, err := c.own(ctx, t)
	if r == nil && err == nil && t.Seq > 0 {
		if _, err := c.store.Queue.At(ctx, t.Seq); !errors.Is(err, ErrNotFound) {
			return nil, err
		}
		r, err = c.lastWord(ctx, t)
	}
	switch {
	case err != nil:
		return nil, err
	case r == nil:
		return nil, ErrDropped
	}
	return c.load(ctx, r)
}

// lastWord returns the outcome of a job that has left the queue, or nil.
func (c *Client) lastWord(ctx context.Context, t Ticket) (*store.Record, error) {
	if t.Recheck { // a worker that knows no rechecks leaves the outcome as it is
		t.After = 0
	}
	r, err := c.own(ctx, t)
	if r != nil || err != nil || !wire.IsKey(t.MessageKey) {
		return r, err
	}
	// An item under the message's key may be left from an earlier time that it
	// was sent, so it counts only now that a worker is done with this one.
	return c.current(ctx, t.Task, t.MessageKey)
}

// own returns the outcome of the ticket's id if it answers the ticket's job, and otherwise nil.
func (c *Client) own(ctx context.Context, t Ticket) (*store.Record, error) {
	if err := wire.ValidTask(t.Task); err != nil {
		return nil, err
	}
	r, err := c.current(ctx, t.Task, wire.Key(t.ID))
	if r == nil || r.Fingerprint() != t.Fingerprint || r.Seq <= t.After {
		return nil, err
	}
	return r, nil
}

// load returns nil for no record, and for a large outcome that has just been replaced.
func (c *Client) load(ctx context.Context, r *store.Record) (*wire.Outcome, error) {
	if r == nil {
		return nil, nil
	}
	o, err := c.store.Outcomes.Load(ctx, r)
	if errors.Is(err, ErrNotFound) {
		if held, again := c.store.HasMessage(ctx, c.store.Outcomes.Stream(), r.Seq); !held {
			return nil, again
		}
	}
	return o.WithoutFileData(), err
}
