package repair

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/emend/emend/budget"
)

// State is all that a job needs to go on where it stopped. The zero value is a
// new job. It survives a trip through JSON.
type State struct {
	// TaskVersion is that of the task by which the replies were judged.
	TaskVersion string `json:"task_version,omitzero"`

	Spent       budget.Spent `json:"spent"`
	RateLimited int          `json:"rate_limited,omitzero"`

	// Pending has the calls whose end has not been received, and Planned is the id of the latest call.
	Pending []Call `json:"pending,omitempty"`
	Planned CallID `json:"planned,omitzero"`

	// InFlight is the worst case, in tokens, of the pending calls that were sent.
	InFlight int64 `json:"in_flight,omitzero"`

	// Lost counts the calls behind Usage.UnconfirmedTokens.
	Lost int `json:"lost,omitzero"`

	// Failures are those that the job tries again after, and Failed is one that it does not.
	Failures Failures    `json:"failures,omitzero"`
	Failed   *FailedCall `json:"failed,omitzero"`

	// NotBefore is when the delay of the present step is over.
	NotBefore time.Time `json:"not_before,omitzero"`

	// History has one entry more than Spent.Attempts while a paid reply awaits its checks.
	History []Attempt `json:"history,omitempty"`

	// Last is the newest value read and Best the one with the fewest problems.
	Last *Candidate `json:"last,omitzero"`
	Best *Candidate `json:"best,omitzero"`

	// Neighbors are the reviewed jobs that were most like this one when it began, the nearest first.
	Neighbors []Neighbor `json:"neighbors,omitempty"`

	// Recalled says that they have been looked for. Likely has the only labels to list, or is nil for all.
	Recalled bool     `json:"recalled,omitzero"`
	Likely   []string `json:"likely,omitzero"`

	// ExamplesCut says that earlier calls may have had examples that the next will not.
	ExamplesCut bool `json:"examples_cut,omitzero"`

	// Floor is the lowest step still of use, once a model has failed this job.
	Floor int `json:"floor,omitzero"`

	// Cap replaces the output cap after a reply was cut off or a request was too large.
	Cap int64 `json:"cap,omitzero"`

	// Shrunk says that Cap is as high as the model's context allows.
	Shrunk bool `json:"shrunk,omitzero"`

	Scoring Scoring `json:"scoring,omitzero"`

	// Transcripts are those of the pages without text, in the order in which they ended.
	Transcripts []Transcript `json:"transcripts,omitempty"`

	// files is nil until the job's files have been read.
	files *OpenFiles

	// Branches are the unfinished jobs within this one, whose calls run side by side. Their spending is in Spent.
	Branches map[int]*State `json:"branches,omitempty"`

	// Parts is nil unless the input is read in parts.
	Parts *Parts `json:"parts,omitzero"`
}

// Candidate is a value that was read, with what the checks found.
type Candidate struct {
	// Attempt is its index in the history.
	Attempt  int             `json:"attempt"`
	JSON     json.RawMessage `json:"json"`
	Problems []Problem       `json:"problems,omitempty"`
	Evidence []Span          `json:"evidence,omitempty"`
	Score
}

// WholeHistory returns a copy of the history, after that of the models whose values were too unsure,
// and before that of the parts.
func (s *State) WholeHistory() []Attempt {
	ofParts, _ := s.partReplies()
	return slices.Concat(s.Scoring.EarlierHistory, s.History, ofParts)
}

// Replies counts the replies that the job has dealt with, for whatever purpose. It shows a job's progress.
func (s *State) Replies() int {
	n := s.Spent.Attempts + len(s.Scoring.Votes) + len(s.Scoring.EarlierHistory) + len(s.Scoring.EarlierVotes)
	n += len(s.transcriptions())
	for _, branch := range s.Branches {
		n += branch.Replies()
	}
	if s.Parts != nil {
		n += s.Parts.Replies
	}
	return n
}

// unknownFirstCall stands, as [State.InFlight], for the worst case of a first call that has yet to be planned.
const unknownFirstCall = -1

// Started returns the state of a job whose first call may have been sent. It can
// be saved before anything is known of that call, which [Task.Next] then counts as lost.
func Started() State { return State{InFlight: unknownFirstCall} }

// Recover prepares a saved state to go on after its run was cut off. The calls
// that were sent count as lost, and the others are planned anew.
func (s *State) Recover() {
	for _, call := range s.Pending {
		if branch := s.Branches[call.Branch]; branch != nil && call.Sent {
			branch.lose(call.Reserved.Worst)
			s.takeSpending(branch)
			s.InFlight -= call.Reserved.Worst.Tokens
		}
	}
	if s.InFlight > 0 {
		worst := budget.Amount{Tokens: s.InFlight}
		for _, call := range s.Pending {
			if call.Sent {
				worst.USD += call.Reserved.Worst.USD
			}
		}
		s.lose(worst)
		s.InFlight = 0
	}
	s.Pending = nil
}

func (s *State) lose(worst budget.Amount) {
	s.Lost++
	s.Spent.Lose(worst)
}

func (s *State) outcome(status Status) Outcome {
	out := Outcome{
		Status: status, Attempts: s.Spent.Attempts, RateLimited: s.RateLimited, Usage: s.Spent.Usage,
		History:  s.WholeHistory(),
		Votes:    slices.Concat(s.Scoring.EarlierVotes, s.Scoring.Votes),
		Examples: s.exampleIDs(),

		Transcriptions: s.transcriptions(),
	}
	if len(s.Scoring.EarlierHistory) > 0 {
		out.Escalated = true
		out.Attempts = s.Scoring.earlierRepairs() + max(s.Spent.Attempts, 1)
	}
	if s.Parts != nil {
		s.addParts(&out)
	}
	return out
}

// GiveUp ends a job as a fallback, with the best candidate that it has. The task may be nil.
func (s *State) GiveUp(t *Task, reason Reason, detail string) Outcome {
	s.Recover()
	out := s.outcome(Fallback)
	out.Reason = reason
	out.Detail = detail
	if t != nil {
		out.Value = t.Fallback
	}
	switch n := len(s.History); {
	case s.Best != nil:
		out.Candidate = s.Best.JSON
		out.Problems = s.Best.Problems
		out.Evidence = s.Best.Evidence
		out.Score = s.Best.Score
	case n > 0 && s.Parts == nil:
		out.Problems = s.History[n-1].Problems
	}
	if len(out.Problems) == 0 {
		out.Problems = []Problem{{Message: detail}}
	}
	return out
}

func (s *State) accept(v Verdict) Outcome {
	out := s.outcome(FirstTry)
	out.Value = v.Value.JSON
	out.Evidence = v.Evidence
	out.Score = s.Best.Score
	for _, fix := range v.Fixes {
		if !fix.Declared {
			out.Status = Rescued
		}
	}
	if out.Attempts > 1 {
		out.Status = Repaired
	}
	dropReplies(out.History)
	dropReplies(out.Votes)
	return out
}

func dropReplies(attempts []Attempt) {
	for i := range attempts {
		attempts[i].Reply = ""
		attempts[i].Value = nil
	}
}
