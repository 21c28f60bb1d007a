package store

import (
	"context"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json"

	"github.com/emend/emend/consumer/wire"
)

// ErrDeferred reports a decision that is taken and safe, but that the outcomes
// stream has no room for yet. A worker writes it as soon as there is.
var ErrDeferred = errors.New("the decision is recorded, and is published when the outcomes stream has room")

// Reviews carries out what reviewers decide.
type Reviews struct {
	*broker
	queue     *Queue
	outcomes  *Outcomes
	state     *State
	originals *Originals
}

// pending is a decision that waits in the state bucket.
type pending struct {
	Draft *Draft `json:"draft"`
	After uint64 `json:"after"`
}

func decisionKey(task, key string) string { return DecisionKey + task + "." + key }

// Decide replaces a review item with an approval or a discard. Of two racing
// decisions one gets a [*LostError].
func (rv *Reviews) Decide(ctx context.Context, item *Record, o *wire.Outcome) error {
	waiting, err := rv.outcomes.Deferred(ctx, o.Task, o.Key)
	if err == nil {
		return &LostError{Winner: waiting}
	}
	if !errors.Is(err, ErrNotFound) {
		return err
	}
	d, err := rv.outcomes.Draft(ctx, o, nil, false)
	if err != nil {
		return err
	}
	d.SetReuseKey(item.ReuseKey())
	err = rv.outcomes.Write(ctx, d, item.Seq)
	for try := 0; errorCode(err) == codeWriteUnderWay && try < 100; try++ {
		err = rv.outcomes.Write(ctx, d, item.Seq)
	}
	if err == nil {
		rv.originals.noteDecision(ctx, d)
	} else if errors.Is(err, ErrFull) {
		err = rv.decideWhenFull(ctx, pending{Draft: d, After: item.Seq})
	}
	if errors.Is(err, ErrLost) {
		_ = rv.outcomes.Abandon(ctx, d) // or else the sweep does
	}
	if err == nil {
		_ = rv.outcomes.CloseReview(ctx, o.Task, o.Key, item.Seq) // likewise
	}
	return err
}

// Deferred returns the outcome of a job's decision that waits for room, or [ErrNotFound].
func (out *Outcomes) Deferred(ctx context.Context, task, key string) (*Record, error) {
	value, err := out.state.Get(ctx, decisionKey(task, key))
	if err != nil {
		return nil, err
	}
	var p pending
	if err := json.Unmarshal(value, &p); err != nil {
		return nil, err
	}
	return &Record{Subject: p.Draft.Subject, Header: p.Draft.Header, Data: p.Draft.Data}, nil
}

// decideWhenFull records the decision first, and then makes room for it by
// deleting the item. While it is recorded, workers keep off the job.
func (rv *Reviews) decideWhenFull(ctx context.Context, p pending) error {
	data, err := wire.Encode(&p)
	if err != nil {
		return err
	}
	if err := rv.record(ctx, p.Draft, data); err != nil {
		return err
	}
	err = rv.FinishDecision(ctx, data)
	if err != nil && !errors.Is(err, ErrLost) {
		return ErrDeferred
	}
	return err
}

// record stores a decision that is to wait, unless its job has one already.
func (rv *Reviews) record(ctx context.Context, d *Draft, data []byte) error {
	recorded, err := rv.state.create(ctx, decisionKey(d.Task, d.Key), data)
	if err != nil {
		return fmt.Errorf("recording the decision: %w", err)
	}
	if !recorded {
		winner, _ := rv.outcomes.Deferred(ctx, d.Task, d.Key) // it only adds to the message
		return &LostError{Winner: winner}
	}
	return nil
}

// FinishDecision writes a decision that waits in the state bucket, given its value there.
func (rv *Reviews) FinishDecision(ctx context.Context, value []byte) error {
	var p pending
	if err := json.Unmarshal(value, &p); err != nil {
		return err
	}
	d := p.Draft
	current, err := rv.outcomes.Current(ctx, d.Task, d.Key)
	if err == nil && current.Seq == p.After {
		if err := rv.outcomes.Drop(ctx, current); err != nil {
			return err
		}
		current, err = rv.outcomes.Current(ctx, d.Task, d.Key)
	}
	if IgnoreMissing(err) != nil {
		return err
	}
	var after uint64
	if current != nil && current.Seq < p.After {
		after = current.Seq // a result from before the job was done anew
	}
	err = rv.outcomes.Write(ctx, d, after)
	if err != nil && !errors.Is(err, ErrLost) {
		return err
	}
	if err == nil {
		rv.originals.noteDecision(ctx, d)
	}
	return errors.Join(err, rv.state.Drop(ctx, decisionKey(d.Task, d.Key)))
}
