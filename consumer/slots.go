package consumer

import (
	"context"
	"time"
)

// park lends out the job's slots while it waits, so that a held model holds no
// other task. A parked job is cancelled when its shift ends.
func (d *delivery) park() {
	if d.unpark != nil {
		return
	}
	d.leaveLine()
	d.w.slots.Release(d.slots)
	d.slots, d.unpark = 0, context.AfterFunc(d.shift, d.cancel)
	d.parked.Add(1)
}

func (d *delivery) leavePark() {
	if d.unpark != nil {
		d.unpark()
		d.unpark = nil
		d.parked.Add(-1)
		d.changed.raise()
	}
}

// takeSlots returns when the job has the slots that it needs to run.
func (d *delivery) takeSlots(ctx context.Context) error {
	if d.slots == d.weight {
		return nil
	}
	if d.slots > 0 || !d.w.slots.TryAcquire(d.weight) {
		d.park()
		if err := d.w.slots.Acquire(ctx, d.weight); err != nil {
			return err
		}
	}
	d.slots = d.weight
	d.leavePark()
	return nil
}

// takeBytes returns when the job has its share of the worker's bytes, and its slots.
func (d *delivery) takeBytes(n int64) error {
	d.releaseBytes()
	n = min(max(n, 0), d.w.cfg.MaxBytes/2) // so that no job needs all others gone
	if !d.w.bytes.TryAcquire(n) {
		d.park()
		if err := d.w.bytes.Acquire(d.ctx, n); err != nil {
			return err
		}
	}
	d.bytes = n
	return d.takeSlots(d.ctx)
}

func (d *delivery) releaseBytes() {
	d.w.bytes.Release(d.bytes)
	d.bytes = 0
}

// wait parks the job for a while.
func (d *delivery) wait(pause time.Duration) error {
	if d.park(); !sleep(d.ctx, pause) {
		return d.ctx.Err()
	}
	return d.takeSlots(d.ctx)
}

// letGo returns all that the job holds in this worker.
func (d *delivery) letGo() {
	d.w.inHand.leave(d)
	d.leavePark()
	d.releaseBytes()
	d.w.slots.Release(d.slots)
	if d.isStalled && d.stalled.Add(-1) == 0 {
		d.w.report.raise()
	}
}
