package repair

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/emend/emend/internal/clock"
	"github.com/emend/emend/internal/parallel"
)

// Run takes a job to its outcome. It returns an error when ctx ends, when a
// check or a model fails in a way that waiting may cure, and for an [ErrJob].
// Wrap the task's models with package pace to have 429s and outages waited out.
func Run(ctx context.Context, t *Task, job Job) (Outcome, error) {
	if job.State == nil {
		job.State = new(State)
	}
	job.State.Recover()
	job.Budget = t.limitsOf(job)
	timed, cancel := job.WithDeadline(ctx)
	defer cancel()
	state := sharedState{state: job.State}
	for {
		calls, out, err := t.Next(ctx, job)
		if err != nil {
			return Outcome{}, err
		}
		if out != nil {
			return *out, nil
		}
		err = parallel.Each(calls, SideBySide, func(call Call) error { return state.complete(timed, call) })
		if ctx.Err() != nil && err != nil {
			return Outcome{}, ctx.Err()
		}
		if err != nil && timed.Err() == nil { // after the deadline, Next gives the outcome
			return Outcome{}, err
		}
	}
}

// sharedState is the state of a job whose calls may run side by side.
type sharedState struct {
	mu    sync.Mutex
	state *State
}

// complete makes a call and books it. It returns a failure that the loop cannot go on from.
func (s *sharedState) complete(ctx context.Context, call Call) error {
	clock.Sleep(ctx, time.Until(call.NotBefore))
	if err := ctx.Err(); err != nil {
		return err
	}
	s.mu.Lock()
	s.state.Send(call.ID)
	s.mu.Unlock()

	reply, err := Send(ctx, call.Model, call.Request)

	s.mu.Lock()
	defer s.mu.Unlock()
	s.state.Receive(call.ID, reply, err)
	if e, ok := errors.AsType[*CallError](err); ok && e.blame() != BlameUnknown {
		return nil
	}
	return err
}

// WithTimeout returns a context that ends when the call has had limit, and whatever [Request.MoreTime] adds.
func (r *Request) WithTimeout(ctx context.Context, limit time.Duration) (context.Context, context.CancelFunc) {
	if r.MoreTime == nil {
		return context.WithTimeout(ctx, limit)
	}
	ctx, cancel := context.WithCancelCause(ctx)
	timer := time.AfterFunc(limit, func() {
		for ctx.Err() == nil {
			more := r.MoreTime(limit)
			if more <= 0 {
				cancel(context.DeadlineExceeded)
			}
			clock.Sleep(ctx, more)
		}
	})
	return ctx, func() {
		timer.Stop()
		cancel(nil)
	}
}

// Send makes one call within the request's timeout, and notes how long it took.
// A call that is cut off on the way ends in a [*CallError], since it may have been billed.
func Send(ctx context.Context, m Model, req *Request) (Reply, error) {
	profile := m.Profile()
	if profile.Paced {
		return m.Complete(ctx, req)
	}
	if profile.Deferred {
		req = new(*req)
		req.Timeout = 0
	}
	timed := ctx
	if req.Timeout > 0 {
		var cancel context.CancelFunc
		timed, cancel = req.WithTimeout(ctx, req.Timeout)
		defer cancel()
	}
	began := time.Now()
	reply, err := m.Complete(timed, req)
	var worked time.Duration
	if !profile.Deferred {
		worked = time.Since(began)
	}
	if err == nil {
		reply.Took = worked
		return reply, nil
	}

	var failure CallError // a copy, since a model may return one error to many callers
	if named, ok := errors.AsType[*CallError](err); ok {
		failure = *named
	} else if timed.Err() != nil {
		failure = CallError{Fault: Hung, Cause: "hung", Unconfirmed: true}
	} else {
		return Reply{}, err
	}
	failure.Took = worked
	failure.TimedOut = timed.Err() != nil && ctx.Err() == nil
	if ctx.Err() != nil {
		failure.Blame = BlameProvider // the job has done nothing wrong
	}
	return Reply{}, &failure
}
