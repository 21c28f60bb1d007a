package consumer

import (
	"context"
	"time"

	"github.com/emend/emend/internal/clock"
	"github.com/emend/emend/internal/learn"
	"github.com/emend/emend/internal/store"
)

// startLearning runs the followers of the assignments that are now in force, in place of those before.
func (w *Worker) startLearning(assignments map[store.Feed]*assignment) {
	if w.stopLearning != nil {
		w.stopLearning()
	}
	ctx, stop := context.WithCancel(w.pulling)
	w.stopLearning = stop
	for feed, a := range assignments {
		if a.follower != nil && feed.Stream == "" {
			w.running.Go(func() { w.follow(ctx, a.follower) })
		}
	}
}

func (w *Worker) follow(ctx context.Context, f *learn.Follower) {
	for ctx.Err() == nil {
		round, cancel := context.WithCancel(ctx)
		go w.state.endOnReconnect(round, cancel)
		err := f.Follow(round)
		if err != nil && round.Err() == nil {
			w.warnTrouble("learning from reviewers' decisions", err)
			clock.Sleep(round, time.Second)
		}
		cancel()
	}
}

// awaitExamples keeps the first jobs of a task that learns until its stored decisions are read.
func (j *job) awaitExamples() error {
	if f := j.assignment.follower; f != nil {
		return f.Await(j.waitCtx)
	}
	return nil
}

// dropForgotten keeps a job that has been forgotten out of this one's requests and checkpoints.
func (c *checkpoint) dropForgotten() {
	if c.follower != nil {
		c.State.DropNeighbors(c.follower.IsForgotten)
	}
}
