package repair

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/emend/emend/budget"
	"github.com/emend/emend/repair/confidence"
	"github.com/emend/emend/repair/split"
)

// CallID tells a job's calls apart.
type CallID int

// Purpose says what a call asks for.
type Purpose string

// The purposes of a call.
const (
	PurposeFirst  Purpose = "first"
	PurposeRepair Purpose = "repair"
	PurposePatch  Purpose = "patch"
	PurposeVote   Purpose = "vote"
	PurposeSettle Purpose = "settle"

	// PurposeTranscribe asks for the text in the picture of a page.
	PurposeTranscribe Purpose = "transcribe"
)

// Call is a model call that a job needs, fitted to its budget. It is part of
// the job's [State] until its end is received.
type Call struct {
	ID      CallID  `json:"id"`
	Purpose Purpose `json:"purpose"`

	// Branch is the key in [State.Branches] of what the call is for, or zero for the job itself.
	Branch int `json:"branch,omitzero"`

	// Step is the call's place in the task's ladder, and ModelName and Price are those of its model.
	Step      int           `json:"step,omitzero"`
	ModelName string        `json:"model,omitzero"`
	Price     *budget.Price `json:"price,omitzero"`

	Reserved budget.Reservation `json:"reserved"`

	// NotBefore is when the step's delay is over, or zero.
	NotBefore time.Time `json:"not_before,omitzero"`

	// Sent says that the call may have gone out.
	Sent bool `json:"sent,omitzero"`

	// Request is to be sent to Model. Neither is saved.
	Model   Model    `json:"-"`
	Request *Request `json:"-"`

	// Shown is nil unless the request has only these ranges of the input. It is not saved.
	Shown []split.Range `json:"-"`
}

func (s *State) pendingIndex(id CallID) int {
	return slices.IndexFunc(s.Pending, func(c Call) bool { return c.ID == id })
}

func (s *State) awaitsCall() bool {
	return slices.ContainsFunc(s.Pending, func(c Call) bool { return c.Sent })
}

// Send notes that a pending call is about to go out. A state that is saved
// after this, and recovered, counts the call as lost.
func (s *State) Send(id CallID) {
	i := s.pendingIndex(id)
	if i < 0 || s.Pending[i].Sent {
		return
	}
	s.Pending[i].Sent = true
	s.InFlight += s.Pending[i].Reserved.Worst.Tokens
}

// Receive books the end of a pending call: its reply, or its error. An error
// that is no [*CallError] means that the call was not made. A call that is not
// pending is ignored, so none is booked twice.
func (s *State) Receive(id CallID, reply Reply, err error) {
	i := s.pendingIndex(id)
	if i < 0 {
		return
	}
	call := s.Pending[i]
	s.Pending = slices.Concat(s.Pending[:i], s.Pending[i+1:]) // a copy, since the caller may be ranging over the calls
	if call.Sent {
		s.InFlight -= call.Reserved.Worst.Tokens
	}
	if call.Branch == 0 {
		s.receive(&call, reply, err)
		return
	}
	branch := cmp.Or(s.Branches[call.Branch], new(State)) // of a branch that is gone, only the spending counts
	branch.receive(&call, reply, err)
	s.takeSpending(branch)
}

func (s *State) receive(call *Call, reply Reply, err error) {
	if err == nil {
		s.receiveReply(call, reply)
	} else if failure, ok := errors.AsType[*CallError](err); ok {
		s.receiveFailure(call, failure)
	}
}

func (s *State) receiveReply(call *Call, reply Reply) {
	s.Spent.Worked += budget.Duration(reply.Took)
	s.Failures = Failures{}
	s.NotBefore = time.Time{}
	received := Attempt{
		Model:  cmp.Or(reply.Model, call.ModelName),
		Reply:  strings.ToValidUTF8(reply.Text, "\uFFFD"),
		Patch:  call.Purpose == PurposePatch,
		Cut:    reply.Cut,
		Usage:  s.Spent.Settle(call.usage(reply), cmp.Or(reply.Price, call.Price)),
		Millis: reply.Took.Milliseconds(),
	}
	if call.Purpose == PurposeVote {
		s.Scoring.Votes = append(s.Scoring.Votes, received)
		return
	}
	s.History = append(s.History, received)
	s.Scoring.Doubts = confidence.NewDoubts(received.Reply, reply.Tokens)
	if reply.Cut && !s.Shrunk {
		s.Cap = max(s.Cap, 2*call.Reserved.Output)
	}
}

// usage is what a reply reports, with high estimates for what it does not.
func (c *Call) usage(reply Reply) budget.Usage {
	u := reply.Usage
	outputMissing := u.OutputTokens <= 0 && (reply.Text != "" || u.InputTokens <= 0)
	if outputMissing {
		u.Estimated = true
		u.OutputTokens = c.Reserved.Output
		if !reply.Cut {
			u.OutputTokens = min(estimateTokens(reply.Text), c.Reserved.Output)
		}
	}
	if u.InputTokens <= 0 {
		u.Estimated = true
		u.InputTokens = c.Reserved.Input
		if c.Request != nil {
			u.InputTokens = min(c.Model.Profile().input(c.Request, estimateTokens), c.Reserved.Input)
		}
	}
	return u
}
