package review

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/emend/emend/budget"
	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/store"
	"github.com/emend/emend/repair"
)

// Reopen replaces a result with a review item, and returns that. Of two that
// race, one gets a [*ClosedError]. The error is a [store.ErrNotKept] if the job's
// input is gone, and [store.ErrNoWorker] comes with an item that has yet to appear.
func (d *Desk) Reopen(ctx context.Context, r *store.Record, by, reason string) (*wire.Outcome, error) {
	decision := newDecision(wire.ActionReopen, by, reason)
	decision.At = time.Now().UTC() // in full, so that no two reopenings are taken for the same write
	if err := checkReason(decision.Reason); err != nil {
		return nil, err
	}
	result, err := d.Store.Outcomes.Load(ctx, r)
	if err != nil {
		return nil, d.unlessReplaced(ctx, r, err)
	}
	switch {
	case result.Status == wire.StatusDiscarded || result.Reason == wire.ReasonReopened:
		return nil, &ClosedError{Winner: result}
	case result.Status == repair.Fallback:
		return nil, refuse("job %.80q has no result to reopen: it is a review item already", result.ID)
	}
	item := reopened(result, decision)
	if err := d.addKept(ctx, item); err != nil {
		return nil, err
	}
	err = d.Store.Reviews.Reopen(ctx, r, item)
	item.Transcript = nil
	return item, d.explainLoss(ctx, err)
}

// unlessReplaced returns the error of reading a large outcome, or a [*ClosedError] if it has just been replaced.
func (d *Desk) unlessReplaced(ctx context.Context, r *store.Record, cause error) error {
	task, key := taskAndKey(r.Subject)
	current, err := d.current(ctx, task, key)
	if err == nil && current.Seq != r.Seq {
		return d.closedBy(ctx, current)
	}
	return cause
}

// reopened is the item that takes a result's place, and with it the account of what the job has cost.
func reopened(result *wire.Outcome, decision *wire.Decision) *wire.Outcome {
	item := *result
	item.Status = repair.Fallback
	item.Reason = wire.ReasonReopened
	item.Detail = strings.TrimSuffix("reopened by "+decision.By+": "+decision.Reason, ": ")
	item.Problems = []repair.Problem{{Message: item.Detail}}
	item.Candidate = result.Value
	item.Value = nil
	item.Reused = ""
	item.Original = nil
	item.Decision = decision
	if result.Status == wire.StatusApproved { // whose figures repeat those in Earlier
		item.Attempts = 0
		item.RateLimited = 0
		item.Usage = budget.Usage{}
	}
	return &item
}

// addKept gives an item the job, the replies and the transcript that were kept. An approval's own job will do.
func (d *Desk) addKept(ctx context.Context, item *wire.Outcome) error {
	kept, err := d.Store.Kept.Get(ctx, item)
	if errors.Is(err, store.ErrNotKept) && item.Job != nil {
		return nil
	}
	if err != nil {
		return err
	}
	item.Job = kept.Job
	item.Job.Meta = item.Meta
	item.Transcript = kept.Transcript
	document := kept.Job.Document().Text
	noExample := func(wire.ExampleTurn) string { return "" }
	for i := range min(len(item.History), len(kept.Replies)) {
		item.History[i].Reply = kept.Transcript.Expand(kept.Replies[i], document, noExample).Text
	}
	return nil
}
