package jobfile

import (
	"cmp"
	"context"
	"iter"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/emend/emend/client"
	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/repair/task"
)

// Stage is a task that the results of earlier ones start.
type Stage struct {
	Plan

	// From has the links that lead here, by the name of the task that each is in.
	From map[string]task.Link

	// Aim, unless nil, completes each job before it is submitted.
	Aim func(*wire.Job)
}

// Tasks names the plan's task, and those of its stages.
func (p Plan) Tasks() []string {
	names := []string{p.Task}
	for _, stage := range p.Then {
		names = append(names, stage.Task)
	}
	return names
}

// LinksTo returns the links of some tasks that lead to the named one, as [Stage.From] has them.
func LinksTo(name string, tasks []*task.Task) map[string]task.Link {
	links := map[string]task.Link{}
	for _, t := range tasks {
		for _, link := range t.Links {
			if link.Task == name {
				links[t.Name] = link
			}
		}
	}
	return links
}

// Step is what became of a row in one of the tasks that follow its first.
type Step struct {
	Standing client.Standing
	Outcome  *wire.Outcome
}

// Outcomes yields the row's outcome, and then those of the tasks that it has gone on to.
func (r *Row) Outcomes() iter.Seq[*wire.Outcome] {
	return func(yield func(*wire.Outcome) bool) {
		more := yield(r.Outcome)
		for i := 0; more && i < len(r.Next); i++ {
			more = yield(r.Next[i].Outcome)
		}
	}
}

// rowSource gives each of its rows in turn.
type rowSource func(ctx context.Context, each func(*Row) error) error

// follow adds the stage's outcomes to the rows that reach it, and keeps their order.
// All stages work side by side, each on at most a window of rows.
func (s *Stage) follow(c *client.Client, from rowSource) rowSource {
	return func(ctx context.Context, each func(*Row) error) error {
		chunks := cmp.Or(s.Window, window)
		mostRows := chunks * chunkRows
		room := semaphore.NewWeighted(int64(chunks) * chunkBytes)
		arrived := make(chan *Row, mostRows)
		queued := make(chan []waitingRow, mostRows)
		g, ctx := errgroup.WithContext(ctx)
		g.Go(func() error {
			defer close(arrived)
			return from(ctx, func(row *Row) error {
				err := room.Acquire(ctx, row.weight())
				if err == nil {
					arrived <- new(*row)
				}
				return err
			})
		})
		g.Go(func() error {
			defer close(queued)
			batch := c.Batch(s.Task, s.Options)
			for first := range arrived {
				rows, err := s.submit(ctx, batch, first, arrived)
				if err != nil {
					return err
				}
				queued <- rows
			}
			return nil
		})
		g.Go(func() error {
			for rows := range queued {
				err := awaitSteps(ctx, c, rows, func(row *Row) error {
					defer room.Release(row.weight())
					return each(row)
				})
				if err != nil {
					return err
				}
			}
			return nil
		})
		return g.Wait()
	}
}

// weight is the row's share of a window, which is so large that no channel of [Stage.follow] fills.
func (r *Row) weight() int64 { return int64(min(max(r.size(), chunkBytes/chunkRows), chunkBytes)) }

// waitingRow has a ticket if its row has a job in the stage.
type waitingRow struct {
	*Row
	ticket *client.Ticket
}

// submit queues the jobs of one row, and of those that have arrived behind it.
func (s *Stage) submit(
	ctx context.Context, batch *client.Batch, first *Row, arrived <-chan *Row,
) ([]waitingRow, error) {
	rows := []waitingRow{{Row: first}}
	for range min(len(arrived), chunkRows) {
		rows = append(rows, waitingRow{Row: <-arrived})
	}
	var jobs []wire.Job
	var owners []int
	for i, row := range rows {
		if job := s.jobOf(row.Row); job != nil {
			jobs = append(jobs, *job)
			owners = append(owners, i)
		}
	}
	if len(jobs) == 0 {
		return rows, nil
	}
	tickets, err := batch.Submit(ctx, jobs)
	for n := range tickets {
		rows[owners[n]].ticket = &tickets[n]
	}
	return rows, err
}

// jobOf returns the row's job in this stage, or nil if it has none.
// A condition that cannot be evaluated gives the row a fallback, which is stored nowhere.
func (s *Stage) jobOf(row *Row) *wire.Job {
	job := row.Job.Next(string(row.Job.ID))
	var unstarted *wire.Outcome
	for o := range row.Outcomes() {
		link, leadsHere := s.From[o.Task]
		if !leadsHere || o.Kind() != wire.Results {
			continue
		}
		starts, err := link.Starts(job.Document(), o.Value)
		if err != nil {
			unstarted = wire.Unstarted(s.Task, job, o, err)
		}
		if !starts {
			continue
		}
		if s.Aim != nil {
			s.Aim(job)
		}
		return job
	}
	if unstarted != nil {
		unstarted.Job = nil
		unstarted.Time = time.Now().UTC().Truncate(time.Millisecond)
		unstarted.Format = wire.Format
		row.addStep(Step{Outcome: unstarted})
	}
	return nil
}

func (r *Row) addStep(step Step) {
	step.Outcome.ID = r.Outcome.ID
	step.Outcome.Meta = r.Outcome.Meta
	r.Next = append(r.Next, step)
}

func awaitSteps(ctx context.Context, c *client.Client, rows []waitingRow, each func(*Row) error) error {
	var tickets []client.Ticket
	for _, row := range rows {
		if row.ticket != nil {
			tickets = append(tickets, *row.ticket)
		}
	}
	nextOutcome, stop := iter.Pull2(c.WaitAll(ctx, tickets))
	defer stop()
	for _, row := range rows {
		if row.ticket != nil {
			o, err, _ := nextOutcome()
			if err != nil {
				return err
			}
			row.addStep(Step{Standing: row.ticket.Standing, Outcome: o})
		}
		if err := each(row.Row); err != nil {
			return err
		}
	}
	return nil
}
