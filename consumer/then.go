package consumer

import (
	"context"
	"errors"

	"github.com/nats-io/nats.go"

	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/store"
	"github.com/emend/emend/repair/task"
)

// startNext queues the jobs that the job's result starts. It comes between the outcome
// and the ack, so that if this worker dies the next delivery does it.
func (j *job) startNext() error {
	t := j.assignment.task
	if t == nil || len(t.Links) == 0 || j.msg.sent == nil {
		return nil
	}
	// A message that finds its answer at once repeats another, which sees to this.
	isRepeat := j.whole == nil && !j.msg.redelivered() && !j.msg.overdue()
	if isRepeat {
		return nil
	}
	result, err := j.result()
	if result == nil {
		return err
	}
	if j.whole == nil {
		if err := j.fetch(); j.whole == nil {
			return ignoreGone(err)
		}
	}
	c := chaining{w: j.w, job: j.whole, result: result, trace: j.msg.traceHeader(), replaces: j.msg.id.After > 0}
	if j.outcome.header != nil {
		c.trace = j.outcome.header
	}
	return c.start(j.callCtx, t.Links)
}

// ignoreGone is for a large job that cannot be fetched. Its object is deleted only after its next jobs are queued.
func ignoreGone(err error) error {
	if errors.Is(err, store.ErrBadJob) || errors.Is(err, errAnswered) {
		return nil
	}
	return err
}

// result returns the job's outcome if that is a result for its input, whoever wrote it.
func (j *job) result() (*wire.Outcome, error) {
	o, id := j.outcome.written, j.msg.id
	if o == nil {
		var err error
		o, _, err = j.w.loadCurrent(j.callCtx, id.Task, id.Key)
		if o == nil {
			return nil, err
		}
	}
	if o.Kind() != wire.Results || o.Fingerprint != id.Fingerprint {
		return nil, nil
	}
	return o, nil
}

// loadCurrent returns a job's outcome and its sequence, or nil.
func (w *Worker) loadCurrent(ctx context.Context, task, key string) (o *wire.Outcome, seq uint64, err error) {
	err = w.persist(ctx, "reading an outcome", func() error {
		record, err := w.store.Outcomes.Current(ctx, task, key)
		if err == nil {
			seq = record.Seq
			o, err = w.store.Outcomes.Load(ctx, record)
		}
		return store.IgnoreMissing(err)
	})
	return o, seq, err
}

// chaining starts the next jobs of one result. All of it may be done again.
type chaining struct {
	w      *Worker
	job    *wire.Job
	result *wire.Outcome
	trace  nats.Header

	// replaces says that the job has taken the place of an earlier outcome, so that its next jobs may too.
	replaces bool
}

func (c *chaining) start(ctx context.Context, links []task.Link) error {
	for _, link := range links {
		next := c.job.Next(c.result.ID)
		starts, fault := link.Starts(next.Document(), c.result.Value)
		var err error
		if fault != nil {
			err = c.file(ctx, wire.Unstarted(link.Task, next, c.result, fault))
		} else if starts {
			err = c.queue(ctx, link.Task, next)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *chaining) queue(ctx context.Context, task string, next *wire.Job) error {
	s := c.w.store
	err := c.w.persist(ctx, "queueing a job for "+task, func() error {
		current, err := s.Outcomes.Current(ctx, task, c.result.Key)
		switch {
		case err != nil && !errors.Is(err, store.ErrNotFound):
			return err
		case current != nil && current.Fingerprint() == c.result.Fingerprint:
			return nil
		case current != nil && c.replaces:
			next.After = current.Seq
		}
		return s.Chains.Queue(ctx, store.NewNextJob(task, next, c.result, c.trace))
	}, store.ErrBadJob)
	if errors.Is(err, store.ErrBadJob) { // it has just passed the limit of size
		return c.file(ctx, wire.Unstarted(task, next, c.result, err))
	}
	return err
}

// file stores the item of a next job that could not be started. If one is there already, it is the same.
func (c *chaining) file(ctx context.Context, item *wire.Outcome) error {
	outcomes := c.w.store.Outcomes
	var draft *store.Draft
	err := c.w.persist(ctx, "writing an outcome", func() (err error) {
		if draft == nil {
			draft, err = outcomes.Draft(ctx, item, c.trace, false)
		}
		if err != nil {
			return err
		}
		return outcomes.Write(ctx, draft, 0)
	}, store.ErrLost)
	if err == nil {
		c.w.logOutcome(item, 0)
	}
	return ignoreLost(err)
}
