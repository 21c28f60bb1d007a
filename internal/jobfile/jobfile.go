// Package jobfile takes files of records through the queue.
//
// [Open] reads JSON Lines, JSON, CSV, TSV, Excel and text files as records. [Submit]
// queues records. [Run] queues them as well and gives back each outcome in
// input order; a [Writer] prints those, to an [OutputFile] or a stream.
package jobfile

import (
	"cmp"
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

	// Window is how many chunks, of 1,024 records or 4 MiB, are queued ahead. Zero means 16.
	Window int

	// Then has the tasks that [Run] takes results on to, each after those that start it.
	Then []Stage
}

// Row is a record and what became of it.
type Row struct {
	Record

	// Standing is empty for a bad record, which is never queued.
	Standing client.Standing

	// Outcome has the record's own id and meta. A bad record's is a fallback that is stored nowhere.
	Outcome *wire.Outcome

	// Next has a step for each task that the row has gone on to.
	Next []Step
}

// Jobs returns jobs as records.
func Jobs(jobs ...wire.Job) Records {
	return func(yield func(Record, error) bool) {
		for i, job := range jobs {
			r := Record{Job: job, File: "job", Line: i + 1}
			r.validate()
			if !yield(r, nil) {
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
func Submit(ctx context.Context, c *client.Client, p Plan, records Records, each func(*Row) error) error {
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
func Run(ctx context.Context, c *client.Client, p Plan, records Records, each func(*Row) error) error {
	var rows rowSource = func(ctx context.Context, each func(*Row) error) error { return p.run(ctx, c, records, each) }
	for _, stage := range p.Then {
		stage.Window = p.Window
		rows = stage.follow(c, rows)
	}
	return rows(ctx, each)
}

func (p Plan) run(ctx context.Context, c *client.Client, records Records, each func(*Row) error) error {
	return p.flow(ctx, c, records, func(ctx context.Context, ch chunk) error {
		nextOutcome, stop := iter.Pull2(c.WaitAll(ctx, ch.tickets))
		defer stop()
		for _, row := range ch.rows {
			var err error
			if row.Err == nil {
				row.Outcome, err, _ = nextOutcome()
			} else {
				row.Outcome = row.refusal(p.Task)
			}
			if err != nil {
				return err
			}
			row.Outcome.Meta = row.Job.Meta
			row.Outcome.ID = cmp.Or(string(row.OwnID), string(row.Job.ID), row.Outcome.ID)
			if err := each(&row); err != nil {
				return err
			}
		}
		return nil
	})
}

func (r *Record) refusal(task string) *wire.Outcome {
	why := r.Place() + ": " + r.Err.Error()
	reason := wire.ReasonBadJob
	if r.isUnreadable {
		reason = repair.ReasonUnreadable
	}
	return &wire.Outcome{
		Key: wire.Key(why), Task: task, Outcome: new(repair.State).GiveUp(nil, reason, why),
		Time: time.Now().UTC().Truncate(time.Millisecond), Format: wire.Format,
	}
}

// flow submits chunks while take handles earlier ones. What was queued before a failure is still handled.
func (p Plan) flow(
	ctx context.Context, c *client.Client, records Records, take func(context.Context, chunk) error,
) error {
	g, ctx := errgroup.WithContext(ctx)
	queued := make(chan chunk, cmp.Or(p.Window, window))
	var submitErr error
	g.Go(func() error {
		defer close(queued)
		submitErr = submitAll(ctx, c.Batch(p.Task, p.Options), records, queued)
		return nil
	})
	g.Go(func() error {
		for ch := range queued {
			if err := take(ctx, ch); err != nil {
				return err
			}
		}
		return submitErr
	})
	return g.Wait()
}

func submitAll(ctx context.Context, batch *client.Batch, records Records, queued chan<- chunk) error {
	for rows, err := range chunks(records) {
		if err != nil {
			return err
		}
		ch, err := submit(ctx, batch, rows)
		select {
		case queued <- ch:
		case <-ctx.Done():
			return ctx.Err()
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func chunks(records Records) iter.Seq2[[]Row, error] {
	return func(yield func([]Row, error) bool) {
		var rows []Row
		var size int
		for r, err := range records {
			if err != nil {
				yield(nil, err)
				return
			}
			rows = append(rows, Row{Record: r})
			size += r.size()
			if len(rows) < chunkRows && size < chunkBytes {
				continue
			}
			if !yield(rows, nil) {
				return
			}
			rows = make([]Row, 0, len(rows))
			size = 0
		}
		yield(rows, nil)
	}
}

// submit returns the rows up to the first that could not be queued.
func submit(ctx context.Context, batch *client.Batch, rows []Row) (chunk, error) {
	jobs := make([]wire.Job, 0, len(rows))
	for _, row := range rows {
		if row.Err == nil {
			jobs = append(jobs, row.Job)
		}
	}
	tickets, err := batch.Submit(ctx, jobs)
	var next int
	for i := range rows {
		if rows[i].Err != nil {
			continue
		}
		if next == len(tickets) {
			return chunk{rows[:i], tickets}, err
		}
		rows[i].Standing = tickets[next].Standing
		next++
	}
	return chunk{rows, tickets}, err
}
