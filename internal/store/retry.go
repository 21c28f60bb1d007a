package store

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/emend/emend/consumer/wire"
)

const (
	// claimLife is how long a claim blocks other retries if its maker dies before the job is queued.
	claimLife = objectTimeout + time.Minute

	// retryLife outlasts any likely wait in the queue.
	retryLife = 30 * 24 * time.Hour
)

// RetryingError reports a review item whose job is on its way already.
type RetryingError struct{ wire.Decision }

func (e *RetryingError) Error() string {
	return fmt.Sprintf("it is being retried already: %s asked for that at %s", e.By, e.At.Format(time.RFC3339))
}

// retryClaim is the right to send one review item's job again.
type retryClaim struct {
	Decision wire.Decision `json:"decision"`

	// Job is the sequence of the queued job, or zero while it is being sent.
	Job uint64 `json:"job,omitzero"`
}

// retryKey names the item by its sequence and time, which say nothing of the job.
func retryKey(item *Record) string { return fmt.Sprintf("retry.%d.%d", item.Seq, item.Time.UnixNano()) }

// Retrying returns the decision that sent a review item's job again, for as
// long as that job is queued or running, and else nil.
func (rv *Reviews) Retrying(ctx context.Context, item *Record) (*wire.Decision, error) {
	d, _, err := rv.retrying(ctx, item)
	return d, err
}

func (rv *Reviews) retrying(ctx context.Context, item *Record) (_ *wire.Decision, revision uint64, _ error) {
	m, err := rv.state.bucket.entry(ctx, retryKey(item))
	if err != nil {
		return nil, 0, err
	}
	if len(m.Data) == 0 {
		return nil, m.Seq, nil
	}
	var claim retryClaim
	if err := json.Unmarshal(m.Data, &claim); err != nil {
		return nil, 0, err
	}
	live := time.Since(m.Time) < claimLife
	if claim.Job != 0 {
		live, err = rv.hasMessage(ctx, rv.queue.Stream(), claim.Job) // it may have been cancelled
	}
	if !live {
		return nil, m.Seq, err
	}
	return &claim.Decision, m.Seq, nil
}

// Retry enqueues the job of a review item, with the decision in job.Retry. Of
// two retries of one item, one gets a [*RetryingError], so that only one is paid for.
func (rv *Reviews) Retry(ctx context.Context, item *Record, task string, job *wire.Job) error {
	if err := rv.claimRetry(ctx, item, *job.Retry); err != nil {
		return err
	}
	// From here on the claim must end up saying what happened.
	ctx = context.WithoutCancel(ctx)
	msg, err := rv.queue.Message(ctx, task, job)
	if err != nil {
		return errors.Join(err, rv.state.Drop(ctx, retryKey(item)))
	}
	ack, err := rv.publish(ctx, msg)
	if err != nil {
		return errors.Join(rv.queue.Explain(err), rv.state.Drop(ctx, retryKey(item)))
	}
	claim, err := json.Marshal(retryClaim{Decision: *job.Retry, Job: ack.Sequence})
	if err != nil {
		return err
	}
	return rv.state.Put(ctx, retryKey(item), claim, retryLife)
}

func (rv *Reviews) claimRetry(ctx context.Context, item *Record, d wire.Decision) error {
	claim, err := json.Marshal(retryClaim{Decision: d})
	if err != nil {
		return err
	}
	for {
		other, revision, err := rv.retrying(ctx, item)
		if err != nil {
			return err
		}
		if other != nil {
			return &RetryingError{*other}
		}
		ifUnclaimed := change{key: retryKey(item), value: claim, ttl: retryLife, ifRevision: &revision}
		_, err = rv.state.bucket.write(ctx, ifUnclaimed)
		if !isConflict(err) {
			return MarkFull(err)
		}
	}
}

// Retried returns the sequences of the review items that a retry has been asked for, whatever became of it.
func (rv *Reviews) Retried(ctx context.Context) ([]uint64, error) {
	keys, err := rv.state.bucket.keys(ctx, "retry.>")
	var seqs []uint64
	for key := range keys {
		number, _, _ := strings.Cut(strings.TrimPrefix(key, "retry."), ".")
		if seq, err := strconv.ParseUint(number, 10, 64); err == nil {
			seqs = append(seqs, seq)
		}
	}
	return seqs, err
}
