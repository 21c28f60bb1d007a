package consumer

import (
	"context"
	"time"

	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/clock"
	"github.com/emend/emend/internal/store"
	"github.com/emend/emend/repair/task"
)

// approvals starts the next jobs of a task's approvals. Those come from reviewers, who may have neither the task's
// file nor a release that knows chains, and have no job in the queue. So the workers share a consumer of the results.
type approvals struct {
	w      *Worker
	task   *task.Task
	puller *store.Puller
}

const (
	// approvalsPull is how many results are asked for at a time.
	approvalsPull = 64

	// setAsidePoll is how often a worker looks for next jobs that the queue had no room for.
	setAsidePoll = 500 * time.Millisecond
)

// connectApprovals has the approvals of the tasks that start others kept from now on.
func (w *Worker) connectApprovals(tasks []*task.Task) (all []*approvals, _ error) {
	for _, t := range tasks {
		if len(t.Links) == 0 {
			continue
		}
		a := &approvals{w: w, task: t}
		if err := a.connect(w.pulling); err != nil {
			return nil, err
		}
		all = append(all, a)
	}
	return all, nil
}

// startChains serves the chains that are now in force, in place of those before. The caller holds w.changing.
func (w *Worker) startChains(all []*approvals) {
	if w.stopChains != nil {
		w.stopChains()
	}
	var ctx context.Context
	ctx, w.stopChains = context.WithCancel(w.pulling)
	for _, a := range all {
		w.running.Go(func() { a.run(ctx) })
	}
	if len(all) > 0 {
		w.running.Go(func() { w.queueSetAside(ctx) })
	}
}

func (w *Worker) queueSetAside(ctx context.Context) {
	for clock.Sleep(ctx, setAsidePoll) {
		if err := w.store.Chains.QueueSetAside(ctx); err != nil && ctx.Err() == nil {
			w.warnTrouble("queueing the next jobs that had to wait for room", err)
		}
	}
}

func (a *approvals) connect(ctx context.Context) error {
	consumer, err := a.w.store.Chains.Approvals(ctx, a.task.Name, a.w.cfg.AckWait)
	if err == nil {
		a.puller = a.w.store.Feeds.Puller(consumer)
	}
	return err
}

func (a *approvals) run(ctx context.Context) {
	defer func() { a.puller.Close() }()
	for ctx.Err() == nil {
		err := a.puller.Pull(ctx, approvalsPull, idlePull, func(d store.Delivery) {
			if a.follow(ctx, d.Record()) == nil {
				_ = d.Ack() // if it is lost, the result comes again
			} else {
				_ = d.HandBack(context.WithoutCancel(ctx), 0)
			}
		})
		if err == nil {
			continue
		}
		clock.Sleep(ctx, 100*time.Millisecond)
		if ctx.Err() == nil {
			_ = a.w.persist(ctx, "finding the approvals of "+a.task.Name, func() error { return a.connect(ctx) })
		}
	}
}

// follow starts the next jobs of a result, if that is an approval and still stands.
func (a *approvals) follow(ctx context.Context, r *store.Record) error {
	if r.Status() != wire.StatusApproved {
		return nil
	}
	o, seq, err := a.w.loadCurrent(ctx, a.task.Name, r.Key())
	if o == nil || seq != r.Seq || o.Job == nil { // a copy of an approval has no job, and its worker has seen to it
		return err
	}
	c := chaining{w: a.w, job: o.Job, result: o}
	return c.start(ctx, a.task.Links)
}
