package consumer

import (
	"context"
	"errors"
	"time"
)

// settle is the one place that decides between acknowledging and handing back.
// If either is lost the job is delivered again, and nothing is lost with it.
func (j *job) settle(err error) {
	w, _ := errors.AsType[*wait](err)
	switch {
	case err == nil || errors.Is(err, errAnswered) || j.lane.isCancelled(j.msg):
		j.acknowledge()
	case errors.Is(err, errTakenOver):
		j.leaveToNewOwner()
	case w != nil && w.forBatch:
		j.lane.remove(j.msg)
		j.handBackForBatch(w.delay)
	default:
		j.handBack(w)
	}
}

// leaveToNewOwner lets go of a job that another worker has taken over.
func (j *job) leaveToNewOwner() {
	j.lane.remove(j.msg)
	j.checkpoint.noteSurvival(j.callCtx)
}

// acknowledge takes an answered job off the queue. One that cannot be cleaned up is left to its next delivery.
func (j *job) acknowledge() {
	err := j.cleanUp()
	j.lane.remove(j.msg)
	if err != nil {
		_ = j.msg.HandBack(context.WithoutCancel(j.callCtx), 0)
		return
	}
	_ = j.msg.Ack()
}

// cleanUp deletes what an answered job no longer needs. It comes before the
// ack, so that if this worker dies the next delivery does it.
func (j *job) cleanUp() error {
	if j.msg.sent == nil {
		return nil
	}
	s, ctx, id := j.w.store, j.w.working, j.msg.id
	return j.w.persist(ctx, "cleaning up", func() error {
		err := errors.Join(j.checkpoint.remove(ctx), s.Queue.Release(ctx, id.Task, j.msg.sent))
		if id.After > 0 {
			err = errors.Join(err, s.Outcomes.CloseReview(ctx, id.Task, id.Key, id.After))
		}
		return err
	})
}

// handBack returns the job to the queue: for the time of its wait, or with nil for the next worker to take at once.
func (j *job) handBack(w *wait) {
	takenOver := j.saveForNextWorker(w)
	if takenOver {
		j.leaveToNewOwner()
		return
	}
	j.lane.remove(j.msg)
	var delay time.Duration
	if w != nil {
		delay = w.delay
		j.lane.countWaiting(w)
		j.parkFiles()
	}
	_ = j.msg.HandBack(context.WithoutCancel(j.callCtx), delay)
}

// lastWriteTime bounds the last write for a job that is being handed back.
const lastWriteTime = 3 * time.Second

// saveForNextWorker leaves an idle checkpoint, so that the job's next delivery is not taken
// for a crash. It reports whether the job is no longer this worker's to hand back.
func (j *job) saveForNextWorker(w *wait) (takenOver bool) {
	owned := j.checkpoint.owned
	couldClaim := j.msg.sent != nil && !j.copyInHand && !j.msg.redelivered()
	stoppedBeforeClaim := couldClaim && !owned && w == nil
	if !owned && !stoppedBeforeClaim {
		return false // the next delivery finds the checkpoint, or its absence, as this one did
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(j.callCtx), lastWriteTime)
	defer cancel()
	err := j.checkpoint.saveIdle(ctx)
	return owned && errors.Is(err, errTakenOver)
}
