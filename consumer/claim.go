package consumer

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"

	"github.com/emend/emend/internal/store"
	"github.com/emend/emend/repair"
)

// claim comes before each try to write an answer. If another worker may have
// the job too, it puts the answer in the checkpoint, after which nobody pays
// for a further call, and reports what that worker has spent as unconfirmed.
//
// A valid answer in hand is the cheapest end to a job that another has taken
// over; a fallback is not, and gets [errNotOurs]. Any other error may pass.
func (d *delivery) claim(ctx context.Context) error {
	c := &d.checkpoint
	if c.Answer == nil || d.claimed || !d.overdue() && !d.redelivered() {
		return nil
	}
	stored, err := d.w.store.Checkpoints.Get(ctx, d.id)
	switch {
	case errors.Is(err, store.ErrNotFound):
		stored = &store.Checkpoint{}
	case err != nil:
		return err
	case stored.Writer == c.Writer:
	case c.Answer.Status == repair.Fallback:
		return errNotOurs
	default:
		ours, theirs := c.State.Spent.Usage, stored.State.Spent.Usage
		if stored.Answer != nil { // which may account for a third worker
			theirs = stored.Answer.Usage
		}
		theirCalls := max(theirs.Tokens()-d.savedTokens, 0) + max(stored.State.InFlight, 0)
		unconfirmed := &c.Answer.Usage.UnconfirmedTokens
		*unconfirmed = max(*unconfirmed, max(ours.UnconfirmedTokens, theirs.UnconfirmedTokens)+theirCalls)
	}
	c.Revision, c.Ref, c.Idle, c.Writer = stored.Revision, stored.Ref, true, cmp.Or(c.Writer, rand.Text())
	err = store.MarkFull(d.w.store.Checkpoints.Save(ctx, d.id, c))
	if err != nil && !errors.Is(err, store.ErrFull) { // a full bucket must not hold up the outcome
		return err
	}
	d.claimed = true
	return nil
}
