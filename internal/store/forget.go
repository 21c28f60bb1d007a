package store

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/emend/emend/consumer/wire"
)

// ErrInProgress reports a job that a worker may be holding.
var ErrInProgress = errors.New("a worker has the job and would store it again: wait for its outcome, or pause the task, then try again")

// ackLag is how long [Cleanup.Forget] waits for a worker to finish with a job.
const ackLag = 3 * time.Second

// Forget erases all that is stored of one job, given its id or key: queued
// copies, checkpoints, outcomes, and the bad jobs and conflicts that bear its
// id. It returns how many messages that was.
func (cl *Cleanup) Forget(ctx context.Context, task, idOrKey string) (int, error) {
	if err := wire.ValidTask(task); err != nil {
		return 0, err
	}
	key := wire.Key(idOrKey)
	if _, err := cl.outcomes.Current(ctx, task, key); errors.Is(err, ErrNotFound) && wire.IsKey(idOrKey) {
		if _, err := cl.outcomes.Current(ctx, task, idOrKey); err == nil {
			key = idOrKey
		}
	}
	queued, err := cl.queuedCopies(ctx, task, key)
	if err != nil {
		return 0, err
	}
	n := 0
	for _, seq := range queued {
		if erased, err := cl.unqueue(ctx, task, seq); err != nil {
			return n, err
		} else if erased {
			n++
		}
	}
	// Only now can no worker add to them.
	keys, err := cl.relatedKeys(ctx, task, key)
	if err != nil {
		return n, err
	}
	for key := range keys {
		erased, failed := cl.erase(ctx, task, key)
		n, err = n+erased, errors.Join(err, failed)
	}
	return n, errors.Join(err, cl.objects.dropIf(ctx, func(_, t, k string, _ *jetstream.ObjectInfo) (bool, error) {
		return t == task && keys[k], nil
	}))
}

// queuedCopies returns the sequences of the job's messages. It reads no further
// than the queue's present end, since producers may outrun it.
func (cl *Cleanup) queuedCopies(ctx context.Context, task, key string) (seqs []uint64, _ error) {
	last, err := cl.get(ctx, cl.queue.Stream(), lastOn(cl.layout.Jobs(task)))
	if err != nil {
		return nil, IgnoreMissing(err)
	}
	err = cl.queue.Each(ctx, task, func(seq uint64, m *nats.Msg) error {
		if id, _ := BadJobNames(m.Data); id != "" && wire.Key(id) == key {
			seqs = append(seqs, seq)
		}
		if seq >= last.Seq {
			return ErrStop
		}
		return nil
	})
	return seqs, err
}

// unqueue erases a queued message, and reports whether it was still there. One
// that a worker has is given a moment, since its ack may be on the way.
func (cl *Cleanup) unqueue(ctx context.Context, task string, seq uint64) (bool, error) {
	for began := time.Now(); time.Since(began) < ackLag; time.Sleep(ackLag / 20) {
		if held, err := cl.hasMessage(ctx, cl.queue.Stream(), seq); !held {
			return false, err
		}
		if taken, err := cl.taken(ctx, task, seq); err != nil {
			return false, err
		} else if !taken {
			return true, cl.remove(ctx, cl.queue.stream, seq, true)
		}
	}
	return false, ErrInProgress
}

// taken reports whether a worker may be at work on a queued message.
func (cl *Cleanup) taken(ctx context.Context, task string, seq uint64) (bool, error) {
	status, err := cl.fleet.workers(ctx)
	if err != nil || !status.busyWith(task) {
		return false, err
	}
	c, err := cl.js.Consumer(ctx, cl.queue.Stream(), task)
	if err != nil {
		return false, err
	}
	return seq <= c.CachedInfo().Delivered.Stream, nil
}

// relatedKeys returns key, and the keys of items that were filed under their message but bear the job's id.
func (cl *Cleanup) relatedKeys(ctx context.Context, task, key string) (map[string]bool, error) {
	keys := map[string]bool{key: true}
	scan := Scan{Subjects: []string{cl.layout.Outcomes(wire.Review, task, "*"), cl.layout.Outcomes(wire.Discarded, task, "*")}}
	return keys, cl.outcomes.Scan(ctx, scan, func(r *Record) error {
		if o, err := wire.DecodeOutcome(r.Data); err == nil && wire.Key(o.ID) == key {
			keys[o.Key] = true
		}
		return nil
	})
}

func (cl *Cleanup) erase(ctx context.Context, task, key string) (n int, err error) {
	checkpoints, err := cl.checkpoints.Keys(ctx, task+"."+key+".>")
	for name := range checkpoints {
		err = errors.Join(err, cl.checkpoints.dropKey(ctx, name))
	}
	if _, missing := cl.state.Get(ctx, decisionKey(task, key)); missing == nil {
		n, err = 1, errors.Join(err, cl.state.Drop(ctx, decisionKey(task, key)))
	}
	// Oldest first, so that a forget that is cut short never brings back an old outcome.
	return n, errors.Join(err, cl.each(ctx, cl.outcomes.Stream(), cl.outcomes.guard(task, key), func(m *message) error {
		n++
		return cl.outcomes.drop(ctx, m.record(), true)
	}))
}
