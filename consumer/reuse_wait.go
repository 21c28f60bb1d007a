package consumer

import (
	"time"

	"github.com/emend/emend/internal/store"
)

const (
	// A job that is handed back looks again after a third of the time that its original has taken, within these bounds.
	shortestLook = 100 * time.Millisecond
	longestLook  = 5 * time.Minute

	// spareLooks keeps the looks of such jobs to about a third of a worker's time, their claims included.
	spareLooks = 8

	// waitersPerSlot bounds the jobs that wait in a worker for their originals, and longestWaitInPlace their stay.
	waitersPerSlot     = 8
	longestWaitInPlace = 30 * time.Second
)

// waitFor returns the job's [wait], or [errLookAgain] once it has waited in place, or nil if it cannot wait.
// Look is how long it took to find that the original is in progress.
func (r *reuse) waitFor(original *store.Original, look time.Duration) error {
	patience := r.patience()
	if !r.mayCopy() || patience <= 0 {
		return nil
	}
	// Those that wait in place have a quarter of the worker's bytes at most, so an original always gets what it needs.
	room := r.w.cfg.MaxBytes / 4
	size := max(r.bytes, room/int64(waitersPerSlot*r.w.cfg.Concurrency))
	fits := r.w.waitingBytes.Add(size) <= room
	defer r.w.waitingBytes.Add(-size)
	if done := r.lane.whenLetGo(original.Key, original.Seq); fits && done != nil {
		return r.waitInPlace(done, min(longestWaitInPlace, patience))
	}
	// Jobs that come back go before fresh ones. The more there are, the later each comes, lest they take every slot.
	allLooks := look * time.Duration(r.lane.waiting.Load()) / time.Duration(r.w.cfg.Concurrency)
	delay := min(max(time.Since(original.Time)/3, spareLooks*allLooks, shortestLook), patience)
	return &wait{delay: store.OnBeat(time.Now(), delay)}
}

// A job looks for an original that was interrupted resumeLooks times, and then takes its place.
const (
	resumeLook  = time.Second
	resumeLooks = 2
)

// mayAwaitResuming reports whether an interrupted original, which may have paid calls to go on from, is worth a wait.
func (r *reuse) mayAwaitResuming() bool {
	return r.mayCopy() && r.msg.Meta.NumDelivered <= resumeLooks && r.patience() > resumeLook
}

// patience is how long the job may wait before it looks again. One with
// a deadline waits for half of its time, and keeps the rest to ask for itself.
func (r *reuse) patience() time.Duration {
	deadline := r.run.Budget.Deadline
	if deadline.IsZero() {
		return longestLook
	}
	queued := r.msg.Meta.Timestamp
	return min(time.Until(queued.Add(deadline.Sub(queued)/2)), longestLook)
}

// waitInPlace waits for an original that is in this worker's hands, and leaves its slot to other jobs meanwhile.
func (r *reuse) waitInPlace(done <-chan struct{}, limit time.Duration) error {
	if err := r.checkpoint.saveIdle(r.waitCtx); err != nil {
		return err
	}
	r.w.slots.release(r.msg.feed.Task, r.slots)
	r.slots = 0
	select {
	case <-done:
	case <-time.After(limit):
		return &wait{}
	case <-r.waitCtx.Done():
		return r.waitCtx.Err()
	}
	if err := r.takeSlots(1); err != nil {
		return err
	}
	return errLookAgain
}

// whenLetGo returns a channel that is closed when the lane lets go of a job's message, or nil if it does not have that.
func (l *lane) whenLetGo(key string, seq uint64) <-chan struct{} {
	l.mu.Lock()
	defer l.mu.Unlock()
	m := l.byKey[key]
	if m == nil || m.Meta.Sequence.Stream != seq {
		return nil
	}
	if m.letGo == nil {
		m.letGo = make(chan struct{})
	}
	return m.letGo
}
