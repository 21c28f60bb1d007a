package store

import (
	"bytes"
	"context"
	"errors"
	"time"

	"github.com/emend/emend/consumer/wire"
)

// ErrNoWorker reports a reopening that is recorded and safe, and that no worker has carried out yet.
var ErrNoWorker = errors.New("the reopening is recorded, and the item appears once a worker can write it")

// workerLag is how long a reopening is left to the workers, which look for one twice a second.
const workerLag = 2 * time.Second

// Reopen replaces a result with a review item. Of two that race, one gets a [*LostError].
//
// A reviewer's role may not write a review item, so the item is recorded as a
// decision that waits, which any worker carries out.
func (rv *Reviews) Reopen(ctx context.Context, result *Record, item *wire.Outcome) error {
	if err := rv.dropEarlierApprovals(ctx, result); err != nil {
		return err
	}
	d, data, err := rv.draftPending(ctx, item, result)
	if err != nil {
		return err
	}
	err = rv.record(ctx, d, data)
	if err == nil {
		err = rv.awaitReopening(ctx, d, data)
	}
	if errors.Is(err, ErrLost) {
		_ = rv.outcomes.Abandon(ctx, d) // or else the sweep does
	}
	return err
}

// dropEarlierApprovals deletes those that an approval has replaced, so that none takes its place as a job's latest.
func (rv *Reviews) dropEarlierApprovals(ctx context.Context, result *Record) error {
	if result.Status() != wire.StatusApproved {
		return nil
	}
	return rv.each(ctx, rv.outcomes.Stream(), result.Subject, func(m *message) error {
		if r := m.record(); r.Seq < result.Seq && r.Status() == wire.StatusApproved {
			return rv.outcomes.Drop(ctx, r)
		}
		return nil
	})
}

// draftPending returns an outcome's draft, and that as a value which fits the state bucket.
func (rv *Reviews) draftPending(ctx context.Context, o *wire.Outcome, after *Record) (*Draft, []byte, error) {
	for spill := false; ; spill = true {
		d, err := rv.outcomes.Draft(ctx, o, nil, spill)
		if err != nil {
			return nil, nil, err
		}
		d.SetReuseKey(after.ReuseKey())
		data, err := wire.Encode(&pending{Draft: d, After: after.Seq})
		if err != nil || spill || len(data) <= rv.room(nil) {
			return d, data, err
		}
	}
}

func (rv *Reviews) awaitReopening(ctx context.Context, d *Draft, data []byte) error {
	lag := workerLag
	if rv.nc.ConnectedServerName() == EmbeddedServerName { // it has no roles
		lag = 0
	}
	for began := time.Now(); time.Since(began) < lag; time.Sleep(workerLag / 50) {
		waiting, err := rv.state.Get(ctx, decisionKey(d.Task, d.Key))
		if IgnoreMissing(err) != nil {
			return err
		}
		if !bytes.Equal(waiting, data) {
			return rv.confirmWritten(ctx, d)
		}
	}
	err := rv.FinishDecision(ctx, data)
	if err != nil && !errors.Is(err, ErrLost) {
		return ErrNoWorker
	}
	return err
}

// confirmWritten returns a [*LostError] unless the draft is its job's current outcome.
func (rv *Reviews) confirmWritten(ctx context.Context, d *Draft) error {
	current, err := rv.outcomes.Current(ctx, d.Task, d.Key)
	if IgnoreMissing(err) != nil {
		return err
	}
	if current == nil || !bytes.Equal(current.Data, d.Data) {
		return &LostError{Winner: current}
	}
	return nil
}
