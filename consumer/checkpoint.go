package consumer

import (
	"context"
	"errors"
	"strconv"

	"github.com/emend/emend/internal/learn"
	"github.com/emend/emend/internal/store"
	"github.com/emend/emend/repair"
)

var (
	// errTakenOver ends the work on a message that has been delivered to another worker. Nothing
	// is sent for it: an ack would delete the job, and a nak would deliver it a third time.
	errTakenOver = errors.New("another worker has taken the job over")

	// errCopy says that another message for the same job has its claim.
	errCopy = errors.New("the job is claimed by a copy of it")
)

// checkpoint is a job's claim and its progress. The first write is the claim,
// and every later one is conditional on the one before, so a job has one owner at a time.
//
// A checkpoint is idle while the job waits, and otherwise at work. A delivery
// that finds it at work, or a redelivery that finds none, counts as a crash.
type checkpoint struct {
	store.Checkpoint
	w   *Worker
	msg *message

	// follower is nil unless the job's task learns.
	follower *learn.Follower

	// owned says that this worker has claimed the job, and onlyClaimed that it has written nothing since.
	owned, onlyClaimed bool

	// foundAtWork says that this delivery has taken the job from a worker that went silent.
	foundAtWork bool

	// savedTokens is the spending in the last write, and claimedReplies the replies dealt with before the claim.
	savedTokens    int64
	claimedReplies int

	// answerSaved says that the stored checkpoint has this worker's answer.
	answerSaved bool

	// copyIsBatched says that the copy which has the claim makes its calls in batches, and so may take days.
	copyIsBatched bool
}

// claim makes the job this worker's, and goes on from where its last worker stopped.
func (c *checkpoint) claim(ctx context.Context) error {
	if !c.msg.redelivered() {
		err := c.claimNew(ctx)
		if !errors.Is(err, errTakenOver) {
			return err
		}
	}
	if err := c.inherit(ctx); err != nil {
		return err
	}
	isIdle := c.Answer != nil // only the outcome is left to write
	err := c.save(ctx, isIdle)
	if errors.Is(err, errTakenOver) {
		return errCopy // or another delivery of this message: either way this one has to wait
	}
	return err
}

// claimNew says in advance that the first call may have been sent, so that most jobs need no second write.
func (c *checkpoint) claimNew(ctx context.Context) error {
	c.State = repair.Started()
	err := c.saveAtWork(ctx)
	c.State = repair.State{}
	c.onlyClaimed = err == nil
	return err
}

func (c *checkpoint) inherit(ctx context.Context) error {
	var stored *store.Checkpoint
	err := c.w.persist(ctx, "reading a checkpoint", func() (err error) {
		stored, err = c.w.store.Checkpoints.Get(ctx, c.msg.id)
		return err
	}, store.ErrNotFound)
	if errors.Is(err, store.ErrNotFound) {
		c.Checkpoint = store.Checkpoint{}
		if c.msg.redelivered() {
			c.Checkpoint = store.Checkpoint{Crashes: 1, State: repair.Started()}
		}
		return nil
	}
	if err != nil {
		return err
	}

	isOfThisMessage := stored.Stream == c.msg.Meta.Stream && stored.Seq == c.msg.Meta.Sequence.Stream
	if !isOfThisMessage { // the progress stays with that copy for as long as it is queued
		queued, err := c.w.store.HasMessage(ctx, stored.Stream, stored.Seq)
		if queued || err != nil {
			c.copyIsBatched = stored.Batched != nil
			return errCopy
		}
	}
	c.Checkpoint = *stored
	if err := c.discountSurvivors(ctx); err != nil {
		return err
	}
	if isOfThisMessage && !stored.Idle {
		c.countCrash()
	}
	c.Writer = ""
	c.State.Recover()
	c.claimedReplies = c.State.Replies()
	return nil
}

// beforeWait stores the last reply, and notes that the job is not at work.
// A new claim is left as it is, since the wait is mostly nothing.
func (c *checkpoint) beforeWait(ctx context.Context) error {
	isFirstCall := c.onlyClaimed && c.State.Planned == 1 && len(c.State.Branches) == 0
	isAtWork := c.State.InFlight > 0 // on another call
	if isFirstCall || isAtWork {
		return nil
	}
	return c.saveIdle(ctx)
}

// beforeCall notes that a call is about to go out, and reports whether that took a write.
func (c *checkpoint) beforeCall(ctx context.Context, call repair.CallID) (wrote bool, err error) {
	c.State.Send(call)
	if c.onlyClaimed && !c.msg.overdue() && len(c.State.Neighbors) == 0 { // a claim has no examples
		return false, nil
	}
	return true, c.saveAtWork(ctx)
}

// saveIdle comes before a wait. If the worker dies now, that is no crash of the job's.
func (c *checkpoint) saveIdle(ctx context.Context) error { return c.save(ctx, true) }

// saveAtWork comes before work. If the worker dies now, that counts against the job.
func (c *checkpoint) saveAtWork(ctx context.Context) error { return c.save(ctx, false) }

// save stores the checkpoint, and fails with [errTakenOver] if another worker has written it since.
func (c *checkpoint) save(ctx context.Context, idle bool) error {
	c.stamp(idle)
	err := c.w.persist(ctx, "saving a checkpoint", func() error {
		return c.w.store.Checkpoints.Save(ctx, c.msg.id, &c.Checkpoint)
	}, store.ErrTaken)
	if errors.Is(err, store.ErrTaken) {
		return errTakenOver
	}
	if err == nil {
		c.owned = true
		c.onlyClaimed = false
		c.savedTokens = c.State.Spent.Usage.Tokens()
	}
	return err
}

func (c *checkpoint) stamp(idle bool) {
	c.Stream = c.msg.Meta.Stream
	c.Seq = c.msg.Meta.Sequence.Stream
	c.Idle = idle
	if c.Batched != nil {
		c.Batched.Wake = c.msg.Reply
	}
	c.dropForgotten()
	if c.Writer == "" {
		c.Writer = c.w.id + strconv.FormatUint(c.w.claims.Add(1), 36)
	}
	if c.State.Replies() > c.claimedReplies {
		c.ClearCrashes()
	}
}

// saveAnswerIfContested comes before each try to write the answer. If another
// worker may have the job too, it puts the answer in the checkpoint, after which
// nobody pays for a further call, and reports what that worker has spent as unconfirmed.
//
// A valid answer in hand is the cheapest end to a job that another has taken
// over; a fallback is not, and gets [errTakenOver]. Any other error may pass.
func (c *checkpoint) saveAnswerIfContested(ctx context.Context) error {
	contested := c.msg.overdue() || c.msg.redelivered()
	if c.Answer == nil || c.answerSaved || !contested {
		return nil
	}
	stored, err := c.w.store.Checkpoints.Get(ctx, c.msg.id)
	switch {
	case errors.Is(err, store.ErrNotFound):
		stored = &store.Checkpoint{}
	case err != nil:
		return err
	case stored.Writer == c.Writer:
	case c.Answer.Status == repair.Fallback:
		return errTakenOver
	default:
		c.reportSpendingOf(stored)
	}
	c.Revision = stored.Revision
	c.Ref = stored.Ref
	c.stamp(true)
	err = store.MarkFull(c.w.store.Checkpoints.Save(ctx, c.msg.id, &c.Checkpoint))
	if err != nil && !errors.Is(err, store.ErrFull) { // a full bucket must not keep the outcome back
		return err
	}
	c.answerSaved = true
	return nil
}

// reportSpendingOf adds what the worker that took the job over has spent to the answer's unconfirmed usage.
func (c *checkpoint) reportSpendingOf(other *store.Checkpoint) {
	ours, theirs := c.State.Spent.Usage, other.State.Spent.Usage
	if other.Answer != nil { // which may account for a third worker
		theirs = other.Answer.Usage
	}
	theirCalls := max(theirs.Tokens()-c.savedTokens, 0) + max(other.State.InFlight, 0)
	lost := max(ours.UnconfirmedTokens, theirs.UnconfirmedTokens)
	usage := &c.Answer.Usage
	usage.UnconfirmedTokens = max(usage.UnconfirmedTokens, lost+theirCalls)
	usage.UnconfirmedUSD = max(usage.UnconfirmedUSD, theirs.UnconfirmedUSD)
}

// remove deletes the checkpoint of a job that needs it no more.
func (c *checkpoint) remove(ctx context.Context) error {
	if c.owned && !c.msg.overdue() && !c.msg.redelivered() {
		return c.w.store.Checkpoints.Release(ctx, c.msg.id, &c.Checkpoint)
	}
	return c.w.store.Checkpoints.Drop(ctx, c.msg.id)
}
