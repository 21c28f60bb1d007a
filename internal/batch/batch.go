// Package batch takes files of records through the queue.
//
// [Open] reads JSON Lines, JSON, CSV, TSV and text files as records. [Submit]
// queues records. [Run] queues them as well and gives back each outcome in
// input order; a [Writer] prints those. [Resume] prepares a private store for
// another run over it.
//
// To run jobs on a running engine, call [Run] with a [Plan] that names the task
// and with [Jobs]. In cmd/emend, engine.runJobs does that and also gives up
// when the worker is held.
package batch

import (
	"context"
	"iter"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/emend/emend/client"
	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/repair"
)

// Records are submitted in chunks, and a window of chunks is queued ahead of the one that is waited for.
const (
	chunkRows  = 1024
	chunkBytes = 4 << 20
	window     = 16
)

// Plan says where records go.
type Plan struct {
	Task string
	client.Options

	// adjust, unless nil, sees each job before it is submitted.
	adjust func(*wire.Job)
}

// Row is a record and what became of it.
type Row struct {
	Record

	// Standing is empty for a bad record, which is never queued.
	Standing client.Standing

	// Outcome has the record's own id and meta. A bad record's is a bad_job fallback that is stored nowhere.
	Outcome *wire.Outcome
}

// Jobs returns jobs as records.
func Jobs(jobs ...wire.Job) iter.Seq2[Record, error] {
	return func(yield func(Record, error) bool) {
		for i, job := range jobs {
			r := Record{Job: job, File: "job", Line: i + 1}
			if r.validate(); !yield(r, nil) {
				return
			}
		}
	}
}

// chunk has a ticket for each of its rows that is not bad.
type chunk struct {
	rows    []Row
	tickets []client.Ticket
}

// Submit queues records, and gives each its row, with no outcome, once it is stored.
func Submit(ctx context.Context, c *client.Client, p Plan, records iter.Seq2[Record, error], each func(*Row) error) error {
	return p.flow(ctx, c, records, func(_ context.Context, ch chunk) error {
		for i := range ch.rows {
			if err := each(&ch.rows[i]); err != nil {
				return err
			}
		}
		return nil
	})
}

// Run queues records and gives each its row, in their order and one at a time.
// It queues only a window ahead, so any number of records take the same memory.
func Run(ctx context.Context, c *client.Client, p Plan, records iter.Seq2[Record, error], each func(*Row) error) error {
	return p.flow(ctx, c, records, func(ctx context.Context, ch chunk) error {
		next, stop := iter.Pull2(c.WaitAll(ctx, ch.tickets))
		defer stop()
		for _, row := range ch.rows {
			var err error
			if row.Err != nil {
				row.Outcome = row.refusal(p.Task)
			} else if row.Outcome, err, _ = next(); err != nil {
				return err
			}
			if row.Outcome.Meta = row.Job.Meta; row.Job.ID != "" {
				row.Outcome.ID = string(row.Job.ID)
			}
			if err := each(&row); err != nil {
				return err
			}
		}
		return nil
	})
}

func (r *Record) refusal(task string) *wire.Outcome {
	why := r.Place() + ": " + r.Err.Error()
	return &wire.Outcome{
		Key: wire.Key(why), Task: task, Outcome: new(repair.State).GiveUp(nil, wire.ReasonBadJob, why),
		Time: time.Now().UTC().Truncate(time.Millisecond), Format: wire.Format,
	}
}

// flow submits chunks while take handles earlier ones. What was queued before a failure is still handled.
func (p Plan) flow(ctx context.Context, c *client.Client, records iter.Seq2[Record, error], take func(context.Context, chunk) error) error {
	g, ctx := errgroup.WithContext(ctx)
	queued := make(chan chunk, window)
	var failed error
	g.Go(func() error {
		defer close(queued)
		batch := c.Batch(p.Task, p.Options)
		for rows, err := range chunks(records) {
			ch := chunk{}
			if failed = err; err == nil {
				ch, failed = p.submit(ctx, batch, rows)
			}
			select {
			case queued <- ch:
			case <-ctx.Done():
				return ctx.Err()
			}
			if failed != nil {
				break
			}
		}
		return nil
	})
	g.Go(func() error {
		for ch := range queued {
			if err := take(ctx, ch); err != nil {
				return err
			}
		}
		return failed
	})
	return g.Wait()
}

func chunks(records iter.Seq2[Record, error]) iter.Seq2[[]Row, error] {
	return func(yield func([]Row, error) bool) {
		var rows []Row
		var size int
		for r, err := range records {
			if err != nil {
				yield(nil, err)
				return
			}
			if rows, size = append(rows, Row{Record: r}), size+r.size(); len(rows) == chunkRows || size >= chunkBytes {
				if !yield(rows, nil) {
					return
				}
				rows, size = make([]Row, 0, len(rows)), 0
			}
		}
		yield(rows, nil)
	}
}

// submit returns the rows up to the first that could not be queued.
func (p Plan) submit(ctx context.Context, batch *client.Batch, rows []Row) (chunk, error) {
	jobs := make([]wire.Job, 0, len(rows))
	for _, row := range rows {
		if row.Err != nil {
			continue
		}
		if jobs = append(jobs, row.Job); p.adjust != nil {
			p.adjust(&jobs[len(jobs)-1])
		}
	}
	tickets, err := batch.Submit(ctx, jobs)
	left := tickets
	for i := range rows {
		if rows[i].Err != nil {
			continue
		}
		if len(left) == 0 {
			return chunk{rows[:i], tickets}, err
		}
		rows[i].Standing, left = left[0].Standing, left[1:]
	}
	return chunk{rows, tickets}, err
}
