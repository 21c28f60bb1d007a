package consumer

import (
	"fmt"
	"time"

	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/remote"
	"github.com/emend/emend/repair"
	"github.com/emend/emend/repair/task"
)

// callerStep is how much longer each wait for a caller is than the one before.
const callerStep = 100 * time.Millisecond

// caller finds whoever waits for a job that has a validator.
func (w *Worker) caller(taskName string, job *wire.Job) remote.Caller {
	subject := w.cfg.Layout.Checks(taskName, wire.Key(string(job.ID)), job.Fingerprint())
	return remote.Caller{Conn: w.store.Conn(), Subject: subject}
}

// withCaller returns the task that judges a job: t, and then the job's own validator if it has one.
func (a *assignment) withCaller(t *task.Task, job *wire.Job) *task.Task {
	if job.Validator == nil {
		return t
	}
	own := *t
	own.Task = t.WithCheck(a.worker.caller(t.Name, job))
	return &own
}

// findCaller keeps a job from paying for a reply that nobody is there to judge.
func (j *job) findCaller() error {
	if j.whole.Validator == nil || isPast(j.whole.Deadline) {
		return nil
	}
	err := j.w.caller(j.msg.feed.Task, j.whole).Ping(j.waitCtx)
	if err == nil {
		j.checkpoint.CallerAway = 0
	}
	return err
}

// waitForCaller hands a job back until its patience runs out. That is no
// hold: one caller that has gone must not keep the task's other jobs waiting.
func (j *job) waitForCaller() (*repair.Outcome, error) {
	if err := j.waitCtx.Err(); err != nil {
		return nil, err
	}
	c := &j.checkpoint
	patience := j.whole.Validator.Wait()
	waited := callerStep * time.Duration(c.CallerAway*(c.CallerAway+1)/2)
	if waited < patience {
		c.CallerAway++
		return nil, &wait{delay: callerStep * time.Duration(c.CallerAway)}
	}
	c.State.Spent.Attempts = len(c.State.History)
	return j.giveUp(wire.ReasonAbandoned, fmt.Sprintf(
		"the caller, whose validator judges this job, has not answered for %v: submit the job again", patience)), nil
}
