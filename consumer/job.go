package consumer

import (
	"cmp"
	"context"
	"errors"
	"runtime"
	"time"

	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/store"
)

// errAnswered says that the job has its outcome, from elsewhere.
var errAnswered = errors.New("the job has been answered")

// wait is the error of a job that has to wait. It is handed back with a delay,
// so that it takes up nothing in the worker meanwhile.
type wait struct {
	delay time.Duration

	// held says that it waits for a hold, as its task's other jobs would.
	held bool

	// forBatch says that its checkpoint is saved, and that the owner of its batch will wake it.
	forBatch bool
}

func (*wait) Error() string { return "the job has to wait" }

// job is one message on its way to being acknowledged or handed back. One goroutine uses it at a time.
type job struct {
	w          *Worker
	lane       *lane
	assignment *assignment
	msg        *message

	// callCtx ends with the worker's grace. waitCtx ends sooner, when the lane hands
	// its jobs back, and is for all that can be given up without losing money.
	callCtx, waitCtx context.Context

	// slots and bytes are what the job has of the worker's pools.
	slots, bytes int64

	// copyInHand says that an earlier message with the same job id is in hand.
	copyInHand bool

	// tookResults says that this delivery has brought replies from a batch.
	tookResults bool

	// turn is nil unless calls are running side by side.
	turn *turn

	checkpoint checkpoint
	outcome    outcomeWriter
	reuse      reuse

	// whole is the job with its input, and prior the outcome that it is to replace, if any.
	whole *wire.Job
	prior *store.Record
}

// growStack gives a new goroutine the stack that a job needs, in one step and
// while there is nothing to move. Left to grow as it goes, it takes a twentieth of a job's CPU time.
// That is 16 KiB, so large values are passed by pointer on the way to a model.
//
//go:noinline
func growStack() {
	var frame [10 << 10]byte
	runtime.KeepAlive(&frame)
}

// run answers the job and settles its message. The lane starts it for each message that it pulls.
func (j *job) run() {
	growStack()
	j.callCtx = j.w.working
	j.checkpoint = checkpoint{w: j.w, msg: j.msg, follower: j.assignment.follower}
	j.outcome = outcomeWriter{w: j.w, msg: j.msg, checkpoint: &j.checkpoint}
	j.reuse.job = j
	if observer := j.w.cfg.Observer; observer != nil {
		j.callCtx, j.outcome.header = observer.Begin(j.callCtx, j.msg.feed.Task, j.msg.Header)
		defer func() { observer.End(j.callCtx, j.outcome.written, j.msg.Meta.Timestamp) }()
	}

	err := j.answer()
	if errors.Is(err, store.ErrBadJob) {
		err = j.outcome.fileBadJob(j.waitCtx, j.whole, j.assignment.version(), err)
	}
	if err == nil || errors.Is(err, errAnswered) {
		err = j.startNext()
	}
	j.settle(err)
	j.w.bytes.release(j.msg.feed.Task, j.bytes)
	j.w.slots.release(j.msg.feed.Task, j.slots)
}

// answer takes a job from its claim to its outcome. It returns nil once the message has an outcome.
func (j *job) answer() error {
	if j.lane.isCancelled(j.msg) {
		return nil
	}
	if err := j.read(); err != nil {
		return err
	}

	// The claim comes first. Whoever answers the job gives up its claim only
	// after writing the outcome, so one of the two is always found.
	claimed, err := j.claim()
	if err != nil {
		return err
	}
	if !claimed {
		return j.leaveToCopy()
	}
	if err := j.runAloneIfSuspect(); err != nil {
		return err
	}
	if err := j.fetch(); err != nil {
		return err
	}
	j.reuse.makeOffer() // not awaited, so that it shares a round trip with the next line
	isConflict, err := j.checkOutcome()
	if err != nil {
		return err
	}
	if isConflict {
		return j.fileConflict()
	}

	if err := j.readFiles(); err != nil {
		return err
	}
	kept, err := j.keepPrior()
	if kept || err != nil {
		return err
	}
	j.outcome.keep = j.assignment.keep(j.whole)
	reused, err := j.reuse.findAnswer()
	if err != nil {
		return err
	}
	if reused != nil {
		return j.outcome.publishReused(j.waitCtx, j.whole, j.prior, reused)
	}
	out, err := j.work()
	if err != nil {
		return err
	}
	j.whole.Read = j.checkpoint.State.Contents()
	err = j.outcome.publish(j.waitCtx, j.whole, j.prior, out)
	if err == nil {
		j.reuse.afterResult(j.outcome.written)
		j.lane.pauseIfFailing(j.callCtx, j.assignment, j.outcome.written)
	}
	return err
}

// read waits for the job's slot and bytes, and returns what makes its message a bad job.
func (j *job) read() error {
	if err := j.takeSlots(1); err != nil {
		return err
	}
	if j.msg.isLargeResult(j.w.store) {
		return j.readLargeResult()
	}
	if err := j.takeBytes(int64(len(j.msg.Data))); err != nil {
		return err
	}
	return j.msg.bad
}

// readLargeResult decodes another task's outcome, of which the message is only the summary.
func (j *job) readLargeResult() error {
	record := j.msg.Record()
	if summary, err := wire.DecodeOutcome(record.Data); err == nil && summary.Ref != nil {
		if err := j.takeBytes(summary.Ref.Bytes); err != nil {
			return err
		}
	}
	var body []byte
	err := j.w.persist(j.waitCtx, "reading a large result", func() (err error) {
		body, err = j.w.store.Outcomes.Body(j.waitCtx, record)
		return err
	}, store.ErrNotFound)
	if errors.Is(err, store.ErrNotFound) {
		return badJob(err)
	}
	if err != nil {
		return err
	}
	j.msg.decode(j.assignment, body)
	return j.msg.bad
}

func (j *job) takeSlots(n int64) error {
	if j.slots == n {
		return nil
	}
	return j.retake(j.w.slots, &j.slots, n)
}

func (j *job) takeBytes(n int64) error {
	return j.retake(j.w.bytes, &j.bytes, min(max(n, 0), j.w.cfg.MaxBytes/2)) // so that no job needs all others gone
}

// retake gives back what the job has of a pool before it waits for n, so that no two jobs wait for each other.
func (j *job) retake(p *pool, have *int64, n int64) error {
	p.release(j.msg.feed.Task, *have)
	*have = 0
	if err := p.acquire(j.waitCtx, j.msg.feed.Task, n); err != nil {
		return err
	}
	*have = n
	return nil
}

// claim reports whether the job is now this message's, and not that of a copy.
func (j *job) claim() (bool, error) {
	if j.copyInHand {
		return false, nil
	}
	err := j.checkpoint.claim(j.waitCtx)
	if errors.Is(err, errCopy) {
		return false, nil
	}
	return err == nil, err
}

func (j *job) fileConflict() error {
	return j.outcome.fileConflict(j.waitCtx, j.whole, j.assignment.version())
}

// leaveToCopy ends a message whose job another message has claimed. It comes back, ever later, until it finds the outcome.
func (j *job) leaveToCopy() error {
	isConflict, err := j.checkOutcome()
	if err != nil {
		return err
	}
	if !isConflict {
		return j.waitForCopy()
	}
	if err := j.fetch(); err != nil {
		return err
	}
	return j.fileConflict()
}

func (j *job) waitForCopy() error {
	doublings := min(j.msg.Meta.NumDelivered-1, 6)
	if j.checkpoint.copyIsBatched {
		delay := min(max(time.Since(j.msg.Meta.Timestamp), time.Second), batchNap)
		return &wait{delay: store.OnBeat(time.Now(), delay)}
	}
	return &wait{delay: 100 * time.Millisecond << doublings}
}

// checkOutcome looks up the job's outcome. It fails with [errAnswered] if that is the
// answer to this job, and reports whether it is one to another input. One that the job is to replace becomes j.prior.
func (j *job) checkOutcome() (isConflict bool, err error) {
	current, err := j.currentOutcome()
	switch {
	case err != nil || current == nil:
		return false, err
	case current.Seq == j.msg.id.After:
		j.prior = current
		return false, nil
	case current.Fingerprint() == j.msg.id.Fingerprint:
		j.w.log.Debug().Str("task", j.msg.id.Task).Str("key", j.msg.id.Key).Msg("already answered")
		return false, errAnswered
	}
	return true, nil
}

// currentOutcome returns the job's outcome, or nil. A reviewer's decision that waits for room is waited for.
func (j *job) currentOutcome() (current *store.Record, err error) {
	id := j.msg.id
	err = j.w.persist(j.waitCtx, "reading an outcome", func() (err error) {
		current, err = j.w.store.Outcomes.Current(j.waitCtx, id.Task, id.Key)
		return store.IgnoreMissing(err)
	})
	if err == nil && j.w.state.deciding(id.Task, id.Key) {
		return nil, &wait{delay: time.Second, held: true}
	}
	return current, err
}

// fetch reads a job that came through the object store.
func (j *job) fetch() error {
	sent := j.msg.sent
	if sent.Ref == nil {
		j.whole = sent
		return nil
	}
	if err := j.takeBytes(sent.Ref.Bytes); err != nil {
		return err
	}
	err := j.w.persist(j.waitCtx, "reading a large job", func() (err error) {
		j.whole, err = j.w.store.Queue.Fetch(j.waitCtx, j.msg.feed.Task, sent)
		return err
	}, store.ErrBadJob)
	if err != nil { // whoever answers a large job deletes its object
		_, answered := j.checkOutcome()
		return cmp.Or(answered, err)
	}
	return nil
}
