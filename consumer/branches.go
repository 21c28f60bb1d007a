package consumer

import (
	"errors"
	"sync"

	"github.com/emend/emend/internal/parallel"
	"github.com/emend/emend/repair"
)

// turn lets calls that run side by side use their job one at a time. A call
// leaves its turn while it waits for the model. A nil turn is always free.
type turn struct{ mu sync.Mutex }

func (t *turn) take() {
	if t != nil {
		t.mu.Lock()
	}
}

func (t *turn) leave() {
	if t != nil {
		t.mu.Unlock()
	}
}

// callSideBySide is [job.call] for the calls of a job's branches. Each reply is saved
// as it comes. Once one call has to wait no more are started, and those in flight end first.
func (j *job) callSideBySide(run *repair.Job, calls []repair.Call) error {
	j.turn = new(turn)
	defer func() { j.turn = nil }()

	var answered bool
	var firstWait *wait
	var failure error
	_ = parallel.Each(calls, min(repair.SideBySide, j.w.cfg.Concurrency), func(call repair.Call) error {
		j.turn.take()
		defer j.turn.leave()
		err := j.call(run, call)
		if err == nil {
			answered = true
			err = j.checkpoint.saveAtWork(j.callCtx)
		}
		if w, isWait := errors.AsType[*wait](err); !isWait {
			failure = errors.Join(failure, err)
		} else if firstWait == nil {
			firstWait = w
		}
		return err
	})
	if failure != nil || firstWait == nil || answered { // a job that gets on is not handed back for a full line
		return failure
	}
	return firstWait
}
