package client

import (
	"context"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/recheck"
	"github.com/emend/emend/internal/store"
)

// A pull that a broker's restart has swallowed is noticed after idlePull.
const idlePull = 2 * time.Second

// Results gives handle each valid result of a task, or of all tasks if task is
// empty, oldest first, until ctx ends or handle fails; it returns that error.
//
// The broker remembers, under the reader's name, the results that handle has
// accepted, so the next call goes on from there, and calls with one name share
// the results. A result comes again if handle failed, or if its process died
// before the ack: make handle safe to repeat.
//
// A result from another version of the task has its CurrentVersion set, and
// Problems if it fails today's checks. It is not held back, since it would be lost.
func (c *Client) Results(
	ctx context.Context, reader, task string, handle func(context.Context, *wire.Outcome) error,
) error {
	if task == "" {
		task = "*"
	} else if err := wire.ValidTask(task); err != nil {
		return err
	}
	checker := recheck.NewChecker(c.store)
	var consumer jetstream.Consumer
	for ctx.Err() == nil {
		if consumer == nil {
			if err := c.persist(ctx, func() (err error) {
				consumer, err = c.store.Outcomes.Reader(ctx, reader, c.store.Layout.Outcomes(wire.Results, task, "*"))
				return err
			}); err != nil {
				return fmt.Errorf("reader %.80q: %w", reader, err)
			}
		}
		pull, cancel := context.WithTimeout(ctx, idlePull)
		msg, err := consumer.Next(jetstream.FetchContext(pull))
		cancel()
		if err != nil {
			consumer = nil // it may have been deleted
			continue
		}
		ackWait := consumer.CachedInfo().Config.AckWait
		err = c.deliver(ctx, msg, ackWait, func(ctx context.Context, o *wire.Outcome) error {
			if err := c.mark(ctx, checker, o); err != nil {
				return err
			}
			return handle(ctx, o)
		})
		if err != nil {
			return err
		}
	}
	return ctx.Err()
}

// mark notes in a result that it is from another version of its task, and what is wrong with it today.
func (c *Client) mark(ctx context.Context, checker *recheck.Checker, o *wire.Outcome) error {
	return c.persist(ctx, func() error {
		_, err := checker.Check(ctx, o, nil)
		return err
	})
}

// deliver keeps the result from other readers for as long as handle takes.
func (c *Client) deliver(
	ctx context.Context, msg jetstream.Msg, ackWait time.Duration, handle func(context.Context, *wire.Outcome) error,
) error {
	handled := make(chan struct{})
	go func() {
		for {
			select {
			case <-handled:
				return
			case <-time.After(ackWait / 3):
				_ = msg.InProgress() // a beat that is lost is followed by another
			}
		}
	}()
	var o *wire.Outcome
	r, err := store.RecordOf(msg)
	if err == nil {
		err = c.persist(ctx, func() (err error) {
			o, err = c.load(ctx, r)
			return err
		})
	}
	if o != nil {
		err = handle(ctx, o)
	}
	close(handled)
	if err != nil {
		_ = msg.Nak() // or else it comes again after the ack wait
		return err
	}
	acking, cancel := context.WithTimeout(context.WithoutCancel(ctx), idlePull)
	defer cancel()
	_ = msg.DoubleAck(acking) // likewise
	return nil
}
