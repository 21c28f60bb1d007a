package repair

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/emend/emend/budget"
)

// maxLost bounds the calls of one job that may have been billed but were never answered.
const maxLost = 8

// usefulCap is the lowest that an output cap is brought down to on a guess.
const usefulCap = 512

// Blame says whose failure a [CallError] is, and so what the job does next.
type Blame int

const (
	// BlameUnknown is the blame of a model that is not paced. Its failure is
	// final if waiting cannot cure it, and otherwise ends [Run] with an error.
	BlameUnknown Blame = iota

	// BlameProvider costs the job nothing. It asks again once it is let through.
	BlameProvider

	// BlameJobForNow counts against the job, which asks again after [CallError.RetryAfter].
	BlameJobForNow

	// BlameJob is final for this model: the job goes to its next one, or to review.
	BlameJob
)

func (e *CallError) blame() Blame {
	if e.Blame == BlameUnknown && (e.TimedOut || !e.Fault.mayPass()) {
		return BlameJob
	}
	return e.Blame
}

// Failures is what a job's calls have met since its last reply.
type Failures struct {
	// Own counts those that were blamed on the job, which is not to be sent before RetryAt.
	Own     int       `json:"own,omitzero"`
	RetryAt time.Time `json:"retry_at,omitzero"`

	// Limited counts the 429s, of which the latest came at LimitedAt.
	Limited   int       `json:"limited,omitzero"`
	LimitedAt time.Time `json:"limited_at,omitzero"`

	// TurnedAway counts the calls that met [NoCapacity]. They put RetryAt off too.
	TurnedAway int `json:"turned_away,omitzero"`

	// LostAt is when the provider last lost a call that it may have billed.
	LostAt time.Time `json:"lost_at,omitzero"`

	// LastLoss describes the latest call that may have been billed, whoever was to blame. It may quote the request.
	LastLoss string `json:"last_loss,omitzero"`
}

// Add counts one more failure.
func (f *Failures) Add(e *CallError) {
	if e.Fault == Limited {
		f.Limited++
		f.LimitedAt = time.Now()
	}
	if e.Fault == NoCapacity {
		f.RetryAt = time.Now().Add(max(e.RetryAfter, capacityPause(f.TurnedAway)))
		f.TurnedAway++
	}
	if e.Unconfirmed {
		f.LastLoss = e.withDetail()
	}
	if e.Blame == BlameProvider && e.Unconfirmed {
		f.LostAt = time.Now()
	}
	if e.Blame == BlameJobForNow {
		f.Own++
		f.RetryAt = time.Now().Add(e.RetryAfter)
	}
}

// capacityPause doubles from a second to about a minute, and is spread so that jobs do not come back together.
func capacityPause(before int) time.Duration {
	longest := time.Second << min(before, 6)
	return longest/2 + rand.N(longest/2)
}

// FailedCall is a call whose failure was the job's own, until [Task.Next] has acted on it.
type FailedCall struct {
	Step int `json:"step,omitzero"`

	// Reason and Detail are those of the fallback, should nothing else be left to try.
	Reason Reason `json:"reason"`
	Detail string `json:"detail"`

	// Output is the cap that was sent, and FitOutput is [CallError.FitOutput].
	Output    int64 `json:"output"`
	FitOutput int64 `json:"fit_output,omitzero"`
}

func (s *State) receiveFailure(call *Call, e *CallError) {
	if e.Fault == Limited {
		s.RateLimited++
	}
	if e.Usage.Tokens() > 0 {
		s.Spent.Settle(e.Usage, call.Price)
	} else if e.Unconfirmed {
		s.lose(call.Reserved.Worst)
	}
	if e.blame() != BlameJob {
		s.Failures.Add(e)
		return
	}
	s.Spent.Worked += budget.Duration(e.Took)
	s.Failures = Failures{}
	s.Failed = &FailedCall{
		Step:      call.Step,
		Reason:    e.reason(),
		Detail:    e.withDetail(),
		Output:    call.Reserved.Output,
		FitOutput: e.FitOutput,
	}
}

func (e *CallError) withDetail() string { return strings.TrimSuffix(e.Error()+": "+e.Detail, ": ") }

// tooManyLost ends a job that has lost [maxLost] calls.
func (s *State) tooManyLost() error {
	detail := fmt.Sprintf("%d calls were sent and never answered", s.Lost)
	if s.Failures.LastLoss != "" {
		detail += "; " + s.Failures.LastLoss
	}
	return &ending{ReasonProvider, detail}
}

func (e *CallError) reason() Reason {
	switch {
	case e.TimedOut:
		return ReasonTimeout
	case e.Fault == Refused:
		return ReasonRefused
	case e.Fault == TooLarge:
		return ReasonTooLarge
	}
	return ReasonProvider
}

// getPastFailure makes the next call differ from the one that failed, by a
// lower cap or by another model. With neither it returns the job's [ending].
func (r *run) getPastFailure() error {
	failed := r.Failed
	r.Failed = nil
	if failed.Reason == ReasonTimeout {
		detail := fmt.Sprintf("the call was cancelled when the working time of %v was used up", r.limits.Timeout)
		return &ending{ReasonTimeout, detail}
	}
	if failed.Reason == ReasonTooLarge && (r.halveExamples(failed) || r.lowerCap(failed)) {
		return nil
	}
	if r.escalate(failed.Step) {
		return nil
	}
	return &ending{failed.Reason, failed.Detail}
}

// lowerCap lowers the output cap for a request that was too large, and reports whether that can help.
func (r *run) lowerCap(failed *FailedCall) bool {
	fit := failed.FitOutput
	if fit == 0 {
		fit = max(failed.Output/4, usefulCap)
	} else if r.Shrunk { // so that a provider which asks for a little less each time is not asked for ever
		fit = min(fit, failed.Output*9/10)
	}
	if fit < budget.MinOutput || fit >= failed.Output {
		return false
	}
	r.Cap = fit
	r.Shrunk = true
	return true
}

// escalate moves the job to the next step that has another model, and reports whether there is one.
func (r *run) escalate(from int) bool {
	for next := from + 1; next < len(r.steps); next++ {
		if r.steps[next].Model.Profile().Name != r.steps[from].Model.Profile().Name {
			r.Floor = next
			r.Cap = 0
			r.Shrunk = false
			r.NotBefore = time.Time{}
			return true
		}
	}
	return false
}
