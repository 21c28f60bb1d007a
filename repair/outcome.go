package repair

import (
	"encoding/json"

	"github.com/emend/emend/budget"
)

// Status says how a job ended.
type Status string

// The ways that a job ends.
const (
	FirstTry Status = "first_try"
	Rescued  Status = "rescued"
	Repaired Status = "repaired"
	Fallback Status = "fallback"
)

// Reason says why an outcome is a fallback.
type Reason string

// The reasons that the loop gives. The first five are limits of the budget.
const (
	ReasonAttempts Reason = "attempts"
	ReasonTokens   Reason = "tokens"
	ReasonUSD      Reason = "usd"
	ReasonTimeout  Reason = "timeout"
	ReasonDeadline Reason = "deadline"
	ReasonRefused  Reason = "refused"
	ReasonTooLarge Reason = "too_large"
	ReasonProvider Reason = "provider"
	ReasonFlagged  Reason = "flagged"
	ReasonUnsure   Reason = "unsure"
	ReasonUnmerged Reason = "unmerged"

	// ReasonUnreadable is for a job with a file, or a page of one, that cannot be read.
	ReasonUnreadable Reason = "unreadable"
)

// Outcome is the final word on a job.
type Outcome struct {
	Status Status `json:"status"`

	// Value passed every check; on a fallback it is the task's safe value, if any.
	Value json.RawMessage `json:"value,omitzero"`

	// Reason and Detail say why the outcome is a fallback.
	Reason Reason `json:"reason,omitzero"`
	Detail string `json:"detail,omitzero"`

	// Candidate is a fallback's best value, and Problems what is wrong with it.
	Candidate json.RawMessage `json:"candidate,omitzero"`
	Problems  []Problem       `json:"problems,omitempty"`

	// Evidence places the grounded parts of Value, or of Candidate, in the input.
	Evidence []Span `json:"evidence,omitempty"`

	// Examples has the ids of the reviewed jobs that the model was shown, the most similar first.
	Examples []string `json:"examples,omitempty"`

	// Score is that of Value, or of a Candidate that passed every check.
	Score

	// Escalated says that an earlier model's valid value was too unsure.
	Escalated bool `json:"escalated,omitzero"`

	// Audit is set by a worker, on a flagged value that was picked at random.
	Audit *Audit `json:"audit,omitzero"`

	// Parts counts the parts of a long input that were read.
	Parts int `json:"parts,omitzero"`

	// Attempts counts replies judged, but for votes and for the first reply after
	// each escalation. For a long input it is the most that any one part took.
	Attempts int `json:"attempts"`

	// RateLimited counts 429s met.
	RateLimited int `json:"rate_limited"`

	Usage   budget.Usage `json:"usage"`
	History []Attempt    `json:"history,omitempty"`

	// Votes are the further readings that values were compared with.
	Votes []Attempt `json:"votes,omitempty"`

	// Transcriptions are the replies in which a model read pages that have no text.
	Transcriptions []Attempt `json:"transcriptions,omitempty"`

	// Omitted names the parts of the files that were taken for decoration and not read, such as a mail's logo.
	Omitted []string `json:"omitted,omitempty"`
}

// Attempt is one reply and what was made of it.
type Attempt struct {
	// Model is the endpoint that answered.
	Model string `json:"model"`

	// Part is the number of the part of a long input that the reply is about, or zero.
	Part int `json:"part,omitzero"`

	// Reply is kept only on fallbacks.
	Reply string `json:"reply,omitzero"`

	// Patch says that only the wrong values were asked for.
	Patch bool `json:"patch,omitzero"`

	// Cut says that the reply was cut off.
	Cut bool `json:"cut,omitzero"`

	Fixes    []Fix        `json:"fixes,omitempty"`
	Problems []Problem    `json:"problems,omitempty"`
	Usage    budget.Usage `json:"usage"`

	// Confidence is the score of a valid value, and Value is that value if it was passed over as unsure.
	Confidence *float64        `json:"confidence,omitzero"`
	Value      json.RawMessage `json:"value,omitzero"`

	// Millis is how long the call took.
	Millis int64 `json:"ms"`
}

// Verdict is what a task makes of one reply or value. It is valid when it has no problems.
type Verdict struct {
	Reading
	Evidence []Span
}
