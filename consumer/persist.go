package consumer

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/emend/emend/internal/clock"
	"github.com/emend/emend/internal/store"
)

// patience is how long a worker that is stopping waits for a broker that is away.
const patience = 15 * time.Second

// A broker operation that keeps failing is logged after warnAfter, and shown as a hold after holdAfter.
const (
	warnAfter = 3 * time.Second
	holdAfter = 10 * time.Second
)

// persist repeats a broker operation until it succeeds, fails with one of the
// final errors, or ctx ends. A job in hand is never given up for a broker's
// restart or a change of leader.
func (w *Worker) persist(ctx context.Context, what string, op func() error, final ...error) error {
	isFinal := func(err error) bool {
		return err == nil || slices.ContainsFunc(final, func(f error) bool { return errors.Is(err, f) })
	}
	err := op()
	if isFinal(err) {
		return err
	}
	pause := backoff{pause: 10 * time.Millisecond, limit: time.Second}
	began := time.Now()
	lastRunning := began
	var held bool
	for ; !isFinal(err); err = op() {
		if w.store.Conn().IsClosed() {
			w.fail(errClosed)
			return errClosed
		}
		w.failing.Store(true)
		if time.Since(began) > warnAfter {
			w.warnTrouble(what, err)
		}
		if !held && time.Since(began) > holdAfter && w.store.Conn().IsConnected() {
			held = true
			w.brokerFailing.enter()
			defer w.brokerFailing.leave()
		}
		if w.pulling.Err() == nil {
			lastRunning = time.Now()
		}
		if time.Since(lastRunning) > patience {
			return errors.Join(ctx.Err(), err)
		}
		clock.Sleep(ctx, pause.next())
		if ctx.Err() != nil {
			return errors.Join(ctx.Err(), err)
		}
	}
	return err
}

// startPatience is how long a worker that is starting waits for a cluster that is too.
const startPatience = time.Minute

// untilBrokerIsReady repeats a step of the worker's start while the broker is not ready for it.
func (w *Worker) untilBrokerIsReady(ctx context.Context, nc *nats.Conn, step func() error) error {
	for began := time.Now(); ; {
		err := step()
		if !store.Unsettled(nc, err) || time.Since(began) > startPatience {
			return err
		}
		clock.Sleep(ctx, 250*time.Millisecond)
		if ctx.Err() != nil {
			return err
		}
		w.warnTrouble("finding JetStream's leader", err)
	}
}

// backoff doubles a pause up to a limit, with jitter.
type backoff struct{ pause, limit time.Duration }

func (b *backoff) next() time.Duration {
	d := b.pause/2 + rand.N(b.pause/2+1)
	b.pause = min(2*b.pause, b.limit)
	return d
}
