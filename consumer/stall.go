package consumer

import (
	"errors"
	"fmt"
	"time"

	"github.com/emend/emend/internal/remote"
	"github.com/emend/emend/repair"
)

// maxUnjudged is how often in a row a working validator may fail on one reply. With the pauses that takes some ten seconds.
const maxUnjudged = 8

// stall waits out a check that is down, or the failure of a model that does no waiting of its own.
func (d *delivery) stall(cause error, pause time.Duration, deadline time.Time) error {
	if e, ok := errors.AsType[*repair.CallError](cause); ok {
		pause = max(pause, e.RetryAfter)
	}
	if !deadline.IsZero() {
		pause = min(pause, time.Until(deadline))
	}
	if !d.isStalled {
		if d.isStalled = true; d.stalled.Add(1) == 1 {
			d.stalledSince.Store(time.Now().UnixNano())
			d.w.logStall(d.feed.Task, cause)
		}
	}
	if err := d.save(d.ctx, &d.checkpoint.State); err != nil {
		return err
	}
	return d.wait(pause)
}

// giveUpOnCheck ends a job that a validator keeps failing on while it judges
// others. Enough such jobs would otherwise hold their task for ever.
func (d *delivery) giveUpOnCheck(cause error, t *repair.Task) (out repair.Outcome, over bool) {
	e, alone := errors.AsType[*remote.UnjudgedError](cause)
	if !alone {
		d.unjudged = 0
		return out, false
	}
	if d.unjudged++; d.unjudged < maxUnjudged {
		return out, false
	}
	state := &d.checkpoint.State
	state.Spent.Attempts++
	state.Best = &repair.Candidate{JSON: e.Output}
	return state.GiveUp(t, repair.ReasonProvider, fmt.Sprintf("%v, %d times in a row, while it judges other values", e, d.unjudged)), true
}
