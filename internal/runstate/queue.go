package runstate

import (
	"context"
	"errors"

	"github.com/nats-io/nats.go"

	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/store"
)

// ClearQueues takes what killed runs have left queued off the queue, so that a worker that is
// started for review spends nothing on it. Only a run knows its cap and its rows, and the
// next one goes on from the jobs' checkpoints. No worker may be using the store.
func ClearQueues(ctx context.Context, nc *nats.Conn, layout wire.Layout) error {
	s, err := store.Open(ctx, nc, layout)
	if err != nil {
		return err
	}
	return s.State.Each(ctx, store.RunKey, func(task string, value []byte) error {
		info, err := decodeRunInfo(value)
		if err != nil || info.QueueCleared {
			return err
		}
		return clearQueue(ctx, s, task, info, true)
	})
}

// clearQueue leaves only reviewers' retries in a task's queue.
func clearQueue(ctx context.Context, s *store.Store, task string, info *runInfo, keepCheckpoints bool) error {
	retries, err := queuedRetries(ctx, s, task)
	if err != nil {
		return err
	}
	if err := resetQueue(ctx, s, task, retries, keepCheckpoints); err != nil {
		return err
	}
	info.QueueCleared = true
	return info.save(ctx, s, task)
}

// retries are the jobs that reviewers have sent again, by the sequence of their review items.
type retries map[uint64]*wire.Job

// queuedRetries leaves out those whose items have been closed since.
func queuedRetries(ctx context.Context, s *store.Store, task string) (retries, error) {
	found := retries{}
	err := s.Queue.Each(ctx, task, func(_ uint64, msg *nats.Msg) error {
		job := retryIn(ctx, s, task, msg)
		if job == nil {
			return nil
		}
		item, err := s.Outcomes.Current(ctx, task, wire.Key(string(job.ID)))
		if err == nil && item.Seq == job.After {
			found[item.Seq] = job
		}
		return store.IgnoreMissing(err)
	})
	return found, err
}

// retryIn returns the job in a message if a reviewer has sent it, and otherwise nil.
func retryIn(ctx context.Context, s *store.Store, task string, msg *nats.Msg) *wire.Job {
	job, err := wire.DecodeJob(msg.Data)
	if err == nil && job.Ref != nil && job.After > 0 {
		job, err = s.Queue.Fetch(ctx, task, job)
	}
	if err != nil || job.Retry == nil {
		return nil
	}
	return job
}

// resetQueue empties a task's queue of all but the given retries.
func resetQueue(ctx context.Context, s *store.Store, task string, keep retries, keepCheckpoints bool) error {
	ctx = context.WithoutCancel(ctx) // an interruption must not lose the retries
	err := s.Cleanup.ResetQueue(ctx, task, keepCheckpoints)
	for _, job := range keep {
		err = errors.Join(err, s.Queue.Enqueue(ctx, task, job))
	}
	return err
}
