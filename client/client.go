// Package client is for producers: it submits jobs, waits for their outcomes,
// and reads results durably.
//
// Submitting is safe to repeat: a job that has been answered is not queued
// again. Jobs and outcomes above the broker's payload limit travel through the
// object store unseen. Calls wait while the connection reconnects, so bound
// them with their context.
package client

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/recheck"
	"github.com/emend/emend/internal/store"
)

// The errors that a caller may branch on, with [errors.Is].
var (
	// ErrBadJob marks a job that no worker would accept.
	ErrBadJob = store.ErrBadJob

	// ErrFull marks a job that was refused because the queue has no room.
	ErrFull = store.ErrFull

	// ErrNotFound reports that a job has no outcome.
	ErrNotFound = store.ErrNotFound

	// ErrDropped reports a job that will never get an outcome.
	ErrDropped = errors.New("the job is not queued and has no outcome: " +
		"it was cancelled or forgotten, or its result expired")
)

// Client submits to one installation. It is safe for concurrent use, and lives as long as its connection.
type Client struct {
	store     *store.Store
	publisher jetstream.JetStream
}

// New checks the server and creates any missing stream. The layout must be
// the workers'; the zero value is their default.
func New(ctx context.Context, nc *nats.Conn, layout wire.Layout) (*Client, error) {
	s, err := store.Open(ctx, nc, layout)
	if err != nil {
		return nil, err
	}
	publisher, err := s.Queue.Publisher()
	if err != nil {
		return nil, err
	}
	return &Client{store: s, publisher: publisher}, nil
}

// Submit returns once the job is stored, or is found to be answered. A job without an id gets a random one.
func (c *Client) Submit(ctx context.Context, task string, job wire.Job) (Ticket, error) {
	return c.SubmitWith(ctx, task, job, Options{})
}

// SubmitWith is [Client.Submit] with options.
func (c *Client) SubmitWith(ctx context.Context, task string, job wire.Job, o Options) (Ticket, error) {
	one := c.Batch(task, o)
	one.skipsHead = job.Size() < int(c.store.Conn().MaxPayload())/2 // it is worth reading only to spare an upload
	tickets, err := one.Submit(ctx, []wire.Job{job})
	if err != nil {
		return Ticket{}, err
	}
	return tickets[0], nil
}

// SubmitAll is [Batch.Submit] for one slice of jobs, with no options.
func (c *Client) SubmitAll(ctx context.Context, task string, jobs []wire.Job) ([]Ticket, error) {
	return c.Batch(task, Options{}).Submit(ctx, jobs)
}

// Get returns the current outcome for an id or a key, or [ErrNotFound]. A result from
// another version of the task that fails today's checks comes as a fallback, with the reason outdated.
func (c *Client) Get(ctx context.Context, task, idOrKey string) (o *wire.Outcome, err error) {
	if err := wire.ValidTask(task); err != nil {
		return nil, err
	}
	err = c.persist(ctx, func() error {
		r, err := c.store.Outcomes.Find(ctx, task, idOrKey)
		if err == nil {
			o, err = c.store.Outcomes.Load(ctx, r)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return c.vet(ctx, recheck.NewChecker(c.store), o.WithoutFileData())
}

// vet keeps a value that fails today's checks from passing for a result.
func (c *Client) vet(ctx context.Context, checker *recheck.Checker, o *wire.Outcome) (*wire.Outcome, error) {
	if err := c.persist(ctx, func() error { return checker.Vet(ctx, o) }); err != nil {
		return nil, err
	}
	return o, nil
}

// current returns a job's outcome, or nil.
func (c *Client) current(ctx context.Context, task, key string) (*store.Record, error) {
	r, err := c.store.Outcomes.Current(ctx, task, key)
	if errors.Is(err, ErrNotFound) {
		return nil, nil
	}
	return r, err
}

// patience is how long a broker that is connected may fail to answer, as in a change of leader.
const patience = 20 * time.Second

// persist repeats op while it fails for a cause that passes.
func (c *Client) persist(ctx context.Context, op func() error) error {
	nc := c.store.Conn()
	since := time.Now()
	for pause := 10 * time.Millisecond; ; pause = min(2*pause, time.Second) {
		err := op()
		if err == nil || !passing(err) || nc.IsClosed() {
			return err
		}
		disk := c.store.Embedded.DiskHold(ctx)
		switch {
		case disk != nil && nc.Opts.InProcessServer == nil: // a server's own process decides how long to wait
			return fmt.Errorf("%w: %s", store.ErrDisk, disk.Cure)
		case disk != nil || nc.IsReconnecting():
			since = time.Now()
		case time.Since(since) > patience:
			return errors.Join(err, nc.LastError()) // which tells of a missing permission
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pause):
		}
	}
}

var outages = []error{
	context.DeadlineExceeded, nats.ErrTimeout, nats.ErrNoResponders, nats.ErrDisconnected,
	nats.ErrReconnectBufExceeded, jetstream.ErrNoStreamResponse, jetstream.ErrAsyncPublishTimeout,
	jetstream.ErrTooManyStalledMsgs,
}

func passing(err error) bool {
	if e, ok := errors.AsType[*jetstream.APIError](err); ok {
		return (e.Code == 503 || e.Code == 429) && !errors.Is(store.MarkFull(err), ErrFull)
	}
	return slices.ContainsFunc(outages, func(outage error) bool { return errors.Is(err, outage) })
}

// inFlight is how many requests are made at once.
const inFlight = 32

// concurrently persists in op for each number below n.
func (c *Client) concurrently(ctx context.Context, n int, op func(ctx context.Context, i int) error) error {
	g, ctx := errgroup.WithContext(ctx)
	for first := range min(n, inFlight) {
		g.Go(func() (err error) {
			for i := first; i < n && err == nil; i += inFlight {
				err = c.persist(ctx, func() error { return op(ctx, i) })
			}
			return err
		})
	}
	return g.Wait()
}
