package main

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/emend/emend/client"
	"github.com/emend/emend/consumer"
	"github.com/emend/emend/internal/batch"
	"github.com/emend/emend/internal/config"
)

// How long a command waits on a hold while no job is answered.
const (
	// defaultMaxWait outlasts any limit that is counted by the minute.
	defaultMaxWait = 2 * time.Minute

	// firstWait is for a model or check that has never answered, and so is more likely wrong than down.
	firstWait = 20 * time.Second

	// lastingWait only lets the rows that are answered be written.
	lastingWait = 500 * time.Millisecond
)

// runJobs is [batch.Run] on a running engine. It never waits for ever: it fails
// on a hold that will not clear by itself, or has stopped all work for maxWait.
// Zero means as long as is usual.
func (e *engine) runJobs(ctx context.Context, p batch.Plan, records iter.Seq2[batch.Record, error], maxWait time.Duration, each func(*batch.Row) error) error {
	c, err := client.New(ctx, e.store.Conn(), e.store.Layout)
	if err != nil {
		return err
	}
	g, ctx := errgroup.WithContext(ctx)
	watching, done := context.WithCancel(ctx)
	w := holdWatch{engine: e, task: p.Task, maxWait: maxWait}
	g.Go(func() error { return w.run(watching) })
	g.Go(func() error {
		defer done()
		return batch.Run(ctx, c, p, records, func(row *batch.Row) error {
			w.rows.Add(1) // odd while a row is with a reader that may be slow
			defer w.rows.Add(1)
			return each(row)
		})
	})
	return g.Wait()
}

type holdWatch struct {
	*engine
	task    string
	maxWait time.Duration
	rows    atomic.Uint64
}

func (w *holdWatch) run(ctx context.Context) error {
	first, _ := w.store.Outcomes.LastSeq(ctx) // an error would also end the batch
	var seen uint64
	var told string
	for moved := time.Now(); ; {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(100 * time.Millisecond):
		}
		holds, rows := w.worker.Holds()[w.task], w.rows.Load()
		last, _ := w.store.Outcomes.LastSeq(ctx)
		if len(holds) == 0 || last+rows != seen || rows%2 == 1 {
			seen, moved = last+rows, time.Now()
		}
		for _, h := range holds {
			switch idle := time.Since(moved); {
			case idle > w.patience(h, last > first):
				h.Cure = cmp.Or(h.Cure, "it has not cleared in time: check the model's address and the provider, and try again")
				return fmt.Errorf("the work is held by %s", describeHold(h))
			case idle > 3*time.Second && told != holds[0].Cause:
				told = h.Cause
				w.app.say("Waiting: %s", describeHold(h))
			}
		}
	}
}

func (w *holdWatch) patience(h consumer.Hold, answered bool) time.Duration {
	failsOver := slices.ContainsFunc(w.cfg.Models, func(m config.Model) bool {
		return len(m.Failover) > 0 && cmp.Or(m.Name, m.Model) == h.Model
	})
	switch {
	case h.Lasting && !failsOver:
		return lastingWait
	case w.maxWait > 0:
		return w.maxWait
	case !answered && !failsOver && h.Cause != "rate_limit":
		return firstWait
	}
	return defaultMaxWait
}
