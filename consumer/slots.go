package consumer

import (
	"context"
	"sync"
	"time"
)

// park lends out the job's slots while it waits, so that a held model holds no
// other task. A parked job is cancelled when its shift ends.
func (d *delivery) park() {
	if d.unpark != nil {
		return
	}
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

// inHand lets one message at a time work on a job, so that copies of it in one
// worker are not paid for side by side.
type inHand struct {
	mu   sync.Mutex
	jobs map[[2]string]*turn
}

type turn struct {
	holder *delivery
	over   chan struct{} // made by the first that waits
}

// enter returns a nil channel when it is d's turn, and otherwise one to wait on.
func (h *inHand) enter(d *delivery) <-chan struct{} {
	h.mu.Lock()
	defer h.mu.Unlock()
	key := [2]string{d.id.Task, d.id.Key}
	t := h.jobs[key]
	switch {
	case t == nil:
		if h.jobs == nil {
			h.jobs = map[[2]string]*turn{}
		}
		h.jobs[key] = &turn{holder: d}
		return nil
	case t.holder == d:
		return nil
	case t.over == nil:
		t.over = make(chan struct{})
	}
	return t.over
}

func (h *inHand) leave(d *delivery) {
	h.mu.Lock()
	defer h.mu.Unlock()
	key := [2]string{d.id.Task, d.id.Key}
	if t := h.jobs[key]; t != nil && t.holder == d {
		delete(h.jobs, key)
		if t.over != nil {
			close(t.over)
		}
	}
}

// awaitTurn returns when no other message for the job is at work in this worker.
// It outlasts a shift, as that other does only to finish its call: a copy handed
// back meanwhile would be paid for elsewhere, or its checkpoint be in the way.
func (d *delivery) awaitTurn() {
	for over := d.w.inHand.enter(d); over != nil; over = d.w.inHand.enter(d) {
		d.hasTwin = true
		d.park()
		d.releaseBytes() // the twin may be waiting for them
		<-over
	}
}
