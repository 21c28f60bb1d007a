package repair

import (
	"encoding/json"

	"github.com/emend/emend/budget"
)

// MaxLost bounds the calls of one job that may have been billed but were never answered.
const MaxLost = 8

// FirstCall stands, as [State.InFlight], for the worst case of a job's first call.
const FirstCall = -1

// State is all that a job needs to go on where it stopped. The zero value is a
// new job. It survives a trip through JSON.
type State struct {
	Spent       budget.Spent `json:"spent"`
	RateLimited int          `json:"rate_limited,omitzero"`

	// InFlight is the worst case, in tokens, of a call that is about to be
	// made. A state that is resumed with it set counts that call as lost.
	InFlight int64 `json:"in_flight,omitzero"`

	// Lost counts the calls behind Usage.UnconfirmedTokens.
	Lost int `json:"lost,omitzero"`

	// History has one entry more than Spent.Attempts while a paid reply awaits its checks.
	History []Attempt `json:"history,omitempty"`

	// Last is the newest value read and Best the one with the fewest problems.
	Last *Candidate `json:"last,omitzero"`
	Best *Candidate `json:"best,omitzero"`

	// Floor is the lowest step still of use, once a model has failed this job.
	Floor int `json:"floor,omitzero"`

	// Cap replaces the output cap after a reply was cut off or a request was too large.
	Cap int64 `json:"cap,omitzero"`

	// Shrunk says that Cap is as high as the model's context allows.
	Shrunk bool `json:"shrunk,omitzero"`
}

// Candidate is a value that was read, with what the checks found.
type Candidate struct {
	// Attempt is its index in the history.
	Attempt  int             `json:"attempt"`
	JSON     json.RawMessage `json:"json"`
	Problems []Problem       `json:"problems,omitempty"`
	Evidence []Span          `json:"evidence,omitempty"`
}

// Paid reports whether the job has spent, or may have spent, anything.
func (s *State) Paid() bool { return len(s.History) > 0 || s.Lost > 0 || s.Spent.Usage.Tokens() > 0 }

func (s *State) lose(tokens int64) {
	s.Lost++
	s.Spent.Usage.UnconfirmedTokens += tokens
}

// resume accounts for the call that was in flight when the state was saved.
func (s *State) resume() {
	if s.InFlight > 0 {
		s.lose(s.InFlight)
	}
	s.InFlight = 0
}

func (s *State) outcome(status Status) Outcome {
	return Outcome{Status: status, Attempts: s.Spent.Attempts, RateLimited: s.RateLimited, Usage: s.Spent.Usage, History: s.History}
}

// GiveUp ends a job as a fallback, with the best candidate that it has. The task may be nil.
func (s *State) GiveUp(t *Task, reason Reason, detail string) Outcome {
	s.resume()
	out := s.outcome(Fallback)
	out.Reason, out.Detail = reason, detail
	if t != nil {
		out.Value = t.Fallback
	}
	switch n := len(s.History); {
	case s.Best != nil:
		out.Candidate, out.Problems, out.Evidence = s.Best.JSON, s.Best.Problems, s.Best.Evidence
	case n > 0:
		out.Problems = s.History[n-1].Problems
	}
	if len(out.Problems) == 0 {
		out.Problems = []Problem{{Message: detail}}
	}
	return out
}

func (s *State) accept(v Verdict) Outcome {
	out := s.outcome(FirstTry)
	out.Value, out.Evidence = v.Value.JSON, v.Evidence
	for _, fix := range v.Fixes {
		if !fix.Declared {
			out.Status = Rescued
		}
	}
	if s.Spent.Attempts > 1 {
		out.Status = Repaired
	}
	for i := range out.History {
		out.History[i].Reply = ""
	}
	return out
}
