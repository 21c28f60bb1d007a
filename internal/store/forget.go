package store

import (
	"context"
	"crypto/rand"
	"errors"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/emend/emend/consumer/wire"
)

// ErrInProgress reports a job that a worker may be at work on.
var ErrInProgress = errors.New("a worker has the job and would store it again: " +
	"wait for its outcome, or pause the task, then try again")

// ackLag is how long [Cleanup.Forget] waits for a worker to finish with a job.
const ackLag = 3 * time.Second

// Forget erases all that is stored of one job, given its id or key: queued
// copies, checkpoints, outcomes, what is kept, and the bad jobs and conflicts
// that bear its id. It returns how many messages that was.
func (cl *Cleanup) Forget(ctx context.Context, task, idOrKey string) (int, error) {
	if err := wire.ValidTask(task); err != nil {
		return 0, err
	}
	key := cl.keyOf(ctx, task, idOrKey)
	queued, err := cl.queuedCopies(ctx, task, key)
	if err != nil {
		return 0, err
	}
	n := 0
	for _, seq := range queued {
		erased, err := cl.unqueue(ctx, task, key, seq)
		if err != nil {
			return n, err
		}
		if erased {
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
		n += erased
		err = errors.Join(err, failed)
	}
	ofTheJob := func(o object) (bool, error) { return o.task == task && keys[o.key], nil }
	return n, errors.Join(err, cl.objects.dropIf(ctx, ofTheJob), cl.unlearn(ctx, task, key), cl.markErasure(ctx))
}

// markErasure has workers drop the requests that they keep to probe validators with.
func (cl *Cleanup) markErasure(ctx context.Context) error {
	return cl.state.Put(ctx, ErasureKey, []byte(rand.Text()), 0)
}

// keyOf takes what a person typed as a key only if no job has it as its id.
func (cl *Cleanup) keyOf(ctx context.Context, task, idOrKey string) string {
	r, err := cl.outcomes.Find(ctx, task, idOrKey)
	if err != nil {
		return wire.Key(idOrKey)
	}
	_, key := r.job()
	return key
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
func (cl *Cleanup) unqueue(ctx context.Context, task, key string, seq uint64) (bool, error) {
	for began := time.Now(); time.Since(began) < ackLag; time.Sleep(ackLag / 20) {
		queued, err := cl.hasMessage(ctx, cl.queue.Stream(), seq)
		if !queued {
			return false, err
		}
		taken, err := cl.taken(ctx, task, key, seq)
		if err != nil {
			return false, err
		}
		if !taken {
			return true, cl.remove(ctx, cl.queue.stream, seq, true)
		}
	}
	return false, ErrInProgress
}

// taken reports whether a worker may be at work on a queued message.
func (cl *Cleanup) taken(ctx context.Context, task, key string, seq uint64) (bool, error) {
	status, err := cl.fleet.workers(ctx)
	if err != nil || !status.busyWith(task) {
		return false, err
	}
	if waits, err := cl.batches.waitsForBatch(ctx, task, key, seq); waits || err != nil {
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
	scan := Scan{Subjects: []string{
		cl.layout.Outcomes(wire.Review, task, "*"),
		cl.layout.Outcomes(wire.Discarded, task, "*"),
	}}
	return keys, cl.outcomes.Scan(ctx, scan, func(r *Record) error {
		if o, err := wire.DecodeOutcome(r.Data); err == nil && wire.Key(o.ID) == key {
			keys[o.Key] = true
		}
		return nil
	})
}

// erase deletes what is stored under one key, and returns how many outcomes that was.
func (cl *Cleanup) erase(ctx context.Context, task, key string) (n int, err error) {
	n, err = cl.batches.cancelFor(ctx, task, key) // while the checkpoints still name them
	if err != nil {
		return 0, err
	}
	checkpoints, err := cl.checkpoints.Keys(ctx, task+"."+key+".>")
	for name := range checkpoints {
		err = errors.Join(err, cl.checkpoints.dropKey(ctx, name))
	}
	_, failed := cl.state.Get(ctx, decisionKey(task, key))
	if failed == nil {
		n++
		failed = cl.state.Drop(ctx, decisionKey(task, key))
	}
	err = errors.Join(err, IgnoreMissing(failed))
	wasKept, failed := cl.kept.Drop(ctx, task, key)
	if wasKept {
		n++
	}
	err = errors.Join(err, failed, cl.originals.drop(ctx, task, key))
	// Oldest first, so that a forget that is cut short never brings back an old outcome.
	failed = cl.each(ctx, cl.outcomes.Stream(), cl.outcomes.guard(task, key), func(m *message) error {
		n++
		if err := cl.state.Drop(ctx, retryKey(m.record())); err != nil {
			return err
		}
		return cl.outcomes.drop(ctx, m.record(), true)
	})
	return n, errors.Join(err, failed)
}
