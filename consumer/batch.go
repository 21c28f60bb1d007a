package consumer

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/emend/emend/internal/batcher"
	"github.com/emend/emend/internal/store"
	"github.com/emend/emend/repair"
	"github.com/emend/emend/repair/openai"
	"github.com/emend/emend/repair/pace"
)

const (
	// batchNap is about the least time for which a job that waits for a batch is handed back. The
	// batch's owner wakes it sooner, so this only bounds the harm of a wake-up that is lost.
	batchNap = 30 * time.Minute

	// maxBatchFailures is how many batches in a row may give a job only errors. It
	// then makes ordinary calls, for which there are rules to say whose fault that is.
	maxBatchFailures = 3
)

// mayUseBatches reports whether the job's next calls can go in batches, for the models that have them.
func (j *job) mayUseBatches(deadline time.Time) bool {
	if j.whole.Validator != nil { // its caller is waiting
		return false
	}
	if b := j.checkpoint.Batched; b != nil && b.Ordinary {
		return false
	}
	return deadline.IsZero() || time.Until(deadline) > batcher.LongestWait
}

func isForBatch(call repair.Call) bool {
	_, is := call.Model.(*openai.Batches)
	return is
}

// sendInBatches puts as many of the calls as there is room for in batches, and returns the
// job's wait. The others are planned anew later. It returns nil if the loop is to go on now.
func (j *job) sendInBatches(run *repair.Job, calls []repair.Call) error {
	c := &j.checkpoint
	if c.Batched == nil {
		c.Batched = &store.Batched{}
	}
	var places []*batcher.Place
	var stopped error
	for _, call := range calls {
		if !isForBatch(call) {
			continue
		}
		place, err := j.addToBatch(run, call)
		if place == nil {
			stopped = err
			break
		}
		places = append(places, place)
	}
	if len(places) == 0 {
		return stopped
	}
	return j.commitLines(run, places)
}

// addToBatch returns a call's place, or else why the job leaves the worker, or neither.
func (j *job) addToBatch(run *repair.Job, call repair.Call) (*batcher.Place, error) {
	if err := j.waitCtx.Err(); err != nil {
		return nil, err
	}
	if early := j.tooEarly(call); early != nil {
		return nil, j.waitUntil(early, run, call)
	}
	place, err := j.w.batcher.Add(j.waitCtx, j.msg.id, call, j.checkpoint.Batched.Form)
	if w, ok := errors.AsType[*batcher.WaitError](err); ok {
		// A job that brings a result does not stop the pulling, which would keep other results back.
		return nil, &wait{delay: w.Delay, held: !j.tookResults}
	}
	if _, refused := errors.AsType[*repair.CallError](err); refused {
		run.State.Receive(call.ID, repair.Reply{}, err)
		return nil, nil
	}
	if errors.Is(err, batcher.ErrUnfit) {
		j.checkpoint.Batched.Ordinary = true
		return nil, nil
	}
	return place, err
}

// commitLines saves the lines in the checkpoint, before which none of them can be sent.
func (j *job) commitLines(run *repair.Job, places []*batcher.Place) error {
	c := &j.checkpoint
	for _, place := range places {
		line := place.Line
		line.Asked = c.Transcript.Ask(line.Call, run.Text(), place.Sent)
		c.Batched.Lines = append(c.Batched.Lines, line)
	}
	kept := false
	defer func() {
		for _, place := range places {
			place.Close(kept)
		}
	}()
	err := c.saveIdle(j.callCtx)
	if err == nil && (j.msg.redelivered() || j.msg.overdue()) { // a reviewer can have decided meanwhile
		_, err = j.checkOutcome()
	}
	if err == nil && j.lane.isCancelled(j.msg) {
		err = errAnswered
	}
	if err != nil {
		c.Batched.Lines = nil
		return err
	}
	kept = true
	return waitForBatch(run.Budget.Deadline)
}

// waitForBatch is the wait of a job whose checkpoint has been saved.
func waitForBatch(deadline time.Time) error {
	delay := store.OnBeat(time.Now(), batchNap+rand.N(batchNap))
	if !deadline.IsZero() {
		delay = min(delay, time.Until(deadline))
	}
	return &wait{delay: delay, forBatch: true}
}

// handBackForBatch leaves the job until it is woken. A result that came just before would have woken it in vain.
func (j *job) handBackForBatch(delay time.Duration) {
	ctx := context.WithoutCancel(j.callCtx)
	_ = j.msg.HandBack(ctx, delay)
	changed, err := j.w.store.Checkpoints.Changed(ctx, j.msg.id, &j.checkpoint.Checkpoint)
	if changed || err != nil {
		_ = j.msg.HandBack(ctx, 0)
	}
}

// takeBatchResults books the ends of the job's lines, or returns its wait while one is under way.
func (j *job) takeBatchResults(run *repair.Job) error {
	b := j.checkpoint.Batched
	if b == nil || len(b.Lines) == 0 {
		return nil
	}
	underWay, err := j.hasBatchUnderWay()
	if err != nil {
		return err
	}
	if underWay && !isPast(run.Budget.Deadline) {
		j.w.batcher.Watch()
		if err := j.checkpoint.saveIdle(j.callCtx); err != nil {
			return err
		}
		return waitForBatch(run.Budget.Deadline)
	}

	var answered, failed bool
	for _, line := range b.Lines {
		reply, err := j.readLine(line)
		run.State.ReceiveKept(line.Call, reply, err)
		j.checkpoint.Transcript.End(line.Asked, run.Text(), reply, err)
		if observer, ok := j.w.cfg.Observer.(LineObserver); ok {
			observer.LineEnded(line.Call.ModelName, err)
		}
		answered = answered || err == nil
		failed = failed || err != nil && !errors.Is(err, openai.ErrSendAgain)
	}
	if answered {
		b.Failures = 0
	} else if failed {
		b.Failures++
	}
	b.Ordinary = b.Ordinary || b.Failures >= maxBatchFailures
	b.Lines = nil
	j.tookResults = answered
	return nil
}

func (j *job) hasBatchUnderWay() (underWay bool, err error) {
	for _, line := range j.checkpoint.Batched.Lines {
		if line.End != nil {
			continue
		}
		err := j.w.persist(j.waitCtx, "looking for a batch", func() (err error) {
			underWay, err = j.w.store.Batches.Exists(j.waitCtx, j.msg.id.Task, line.Batch)
			return err
		})
		if underWay || err != nil {
			return underWay, err
		}
	}
	return false, nil
}

// readLine returns a line's reply, or its failure with the blame for it.
func (j *job) readLine(line store.Line) (repair.Reply, error) {
	provider := j.assignment.batchesOf(line.Call.ModelName)
	if line.End == nil || line.End.Lost || provider == nil {
		return repair.Reply{}, &repair.CallError{
			Fault: repair.Down, Cause: "line_lost", Blame: repair.BlameProvider, Unconfirmed: true,
		}
	}
	reply, form, err := provider.Read(line.Form, openai.Result{Status: line.End.Status, Body: line.End.Body})
	j.checkpoint.Batched.Form = form
	if failure, ok := errors.AsType[*repair.CallError](err); ok {
		failure.Blame = repair.BlameProvider
		if failure.Fault == repair.TooLarge || failure.Fault == repair.Refused {
			failure.Blame = repair.BlameJob
		}
	}
	if err != nil {
		return reply, err
	}
	return j.w.fleet.UnlessCutByCap(reply, line.CappedAt)
}

// batchesOf returns the batches of a model that the assignment's jobs can use, or nil.
func (a *assignment) batchesOf(name string) *openai.Batches {
	var model *pace.Model
	if i := slices.IndexFunc(a.models, func(m *pace.Model) bool { return m.Profile().Name == name }); i >= 0 {
		model = a.models[i]
	} else if a.set.env.Model != nil {
		named, _ := a.set.env.Model(name) // an error gives none
		model, _ = named.(*pace.Model)
	}
	if model == nil {
		return nil
	}
	batches, _ := model.Batches().(*openai.Batches)
	return batches
}
