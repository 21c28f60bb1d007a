package wire

import (
	stdjson "encoding/json"
	"fmt"
	"time"
	"unicode/utf8"

	"github.com/go-json-experiment/json"

	"github.com/emend/emend/budget"
	"github.com/emend/emend/repair"
)

// The statuses that only a reviewer gives.
const (
	StatusApproved  repair.Status = "approved"
	StatusDiscarded repair.Status = "discarded"
)

// The reasons that only a worker gives.
const (
	ReasonCrashed    repair.Reason = "crashed"
	ReasonBadJob     repair.Reason = "bad_job"
	ReasonIDConflict repair.Reason = "id_conflict"

	// ReasonOutdated is for a value that was valid, and fails the task's checks as they are now.
	ReasonOutdated repair.Reason = "outdated"

	// ReasonReopened is for a result that a reviewer has taken back.
	ReasonReopened repair.Reason = "reopened"

	// ReasonAbandoned is for a job with a [Validator] whose caller has gone. Submitting it again has it done anew.
	ReasonAbandoned repair.Reason = "abandoned"
)

// Reasons lists all that a fallback can have.
func Reasons() []repair.Reason {
	return []repair.Reason{
		repair.ReasonAttempts, repair.ReasonFlagged, repair.ReasonTokens, repair.ReasonUSD, repair.ReasonTimeout,
		repair.ReasonDeadline, repair.ReasonRefused, repair.ReasonTooLarge, repair.ReasonProvider,
		repair.ReasonUnsure, repair.ReasonUnreadable, repair.ReasonUnmerged,
		ReasonCrashed, ReasonBadJob, ReasonIDConflict, ReasonOutdated, ReasonReopened, ReasonAbandoned,
	}
}

// Headers of an outcome, for readers that do not need its body.
const (
	HeaderStatus      = "Emend-Status"
	HeaderFingerprint = "Emend-Fingerprint"
	HeaderReason      = "Emend-Reason"
	HeaderTaskVersion = "Emend-Task-Version"

	// HeaderObject names the object that holds the whole of a large outcome.
	HeaderObject = "Emend-Object"
)

// Outcome is a message on a results, review or discarded subject.
type Outcome struct {
	ID   string `json:"id"`
	Key  string `json:"key"`
	Task string `json:"task"`

	repair.Outcome

	Meta        stdjson.RawMessage `json:"meta,omitzero"`
	TaskVersion string             `json:"task_version,omitzero"`
	Fingerprint string             `json:"fingerprint,omitzero"`
	Time        time.Time          `json:"time"`

	// CurrentVersion is the task's version today, where that is not TaskVersion. Readers set it; it is never stored.
	CurrentVersion string `json:"current_task_version,omitzero"`

	// Rechecked says that no model was asked: the value is that of the outcome before, judged again.
	Rechecked bool `json:"rechecked,omitzero"`

	// Reused is the key of the equal job whose answer this is, and Original tells of that job. Usage is then zero.
	Reused   string    `json:"reused,omitzero"`
	Original *Original `json:"original,omitzero"`

	// Job is kept by fallbacks and approvals.
	Job *Job `json:"job,omitzero"`

	// Kept is set where the task keeps the job beside its outcome.
	Kept *Kept `json:"kept,omitzero"`

	// Transcript is stored with fallbacks. Only [DecodeTranscript] reads it, so that it is not passed on.
	Transcript *Transcript `json:"transcript,omitzero"`

	// Raw is the message of a bad job; RawBase64 when that is not UTF-8.
	Raw       string `json:"raw,omitzero"`
	RawBase64 []byte `json:"raw_base64,omitzero"`

	// Decision is the reviewer's act that led to this outcome.
	Decision *Decision `json:"decision,omitzero"`

	// Earlier lists the fallbacks that this outcome follows, oldest first. An
	// outcome's own attempts and usage leave theirs out, except that an
	// approval or a discard repeats those of the fallback it decides.
	Earlier []Earlier `json:"earlier,omitempty"`

	// Ref points to the whole outcome when this is only its summary, or lacks the data of its job's files.
	Ref *Ref `json:"ref,omitzero"`

	Format int `json:"format"`
}

// The values of [Decision.Action].
const (
	ActionApprove = "approve"
	ActionRetry   = "retry"
	ActionDiscard = "discard"
	ActionReopen  = "reopen"
)

// Decision is what a reviewer did with a fallback, or with the result that it was made of.
type Decision struct {
	Action string    `json:"action"`
	By     string    `json:"by"`
	At     time.Time `json:"at"`
	Reason string    `json:"reason,omitzero"`

	// Overruled lists the problems that an approval accepted.
	Overruled []repair.Problem `json:"overruled,omitempty"`
}

// Earlier is what remains of a fallback that was replaced.
type Earlier struct {
	Reason      repair.Reason    `json:"reason"`
	Attempts    int              `json:"attempts"`
	RateLimited int              `json:"rate_limited"`
	Usage       budget.Usage     `json:"usage"`
	History     []repair.Attempt `json:"history,omitempty"`
	TaskVersion string           `json:"task_version,omitzero"`
	Time        time.Time        `json:"time"`

	// Audit is that of a value that was picked at random. Only then are its Candidate and Confidence kept.
	Audit      *repair.Audit      `json:"audit,omitzero"`
	Candidate  stdjson.RawMessage `json:"candidate,omitzero"`
	Confidence *float64           `json:"confidence,omitzero"`

	// Seq is the stream sequence that the fallback had.
	Seq uint64 `json:"seq"`
}

// Kind says whether the outcome is a result, a review item or discarded.
func (o *Outcome) Kind() Kind { return KindOf(o.Status) }

// Shelf is the first release's name for [Outcome.Kind].
func (o *Outcome) Shelf() Kind { return o.Kind() }

// ValueOrCandidate is a result's value, or a fallback's candidate, which may be invalid.
func (o *Outcome) ValueOrCandidate() stdjson.RawMessage {
	if o.Status == repair.Fallback {
		return o.Candidate
	}
	return o.Value
}

// KindOf is the kind of an outcome with that status.
func KindOf(status repair.Status) Kind {
	switch status {
	case repair.Fallback:
		return Review
	case StatusDiscarded:
		return Discarded
	}
	return Results
}

// Decided reports whether the outcome holds a reviewer's decision, which a re-run leaves alone.
func (o *Outcome) Decided() bool { return IsDecided(o.Status, o.Reason) }

// DecisionTime is the same for every copy of a decision. It is zero if the outcome does not say.
func (o *Outcome) DecisionTime() time.Time {
	if o.Decision == nil {
		return time.Time{}
	}
	return o.Decision.At
}

// IsDecided is [Outcome.Decided] for a stored outcome's headers. An outdated item holds the value that was approved.
func IsDecided(status repair.Status, reason repair.Reason) bool {
	return status == StatusApproved || status == StatusDiscarded || reason == ReasonOutdated
}

// Follow records that o replaces the fallback prior, which was stored at seq.
func (o *Outcome) Follow(prior *Outcome, seq uint64) {
	e := Earlier{
		Reason: prior.Reason, Attempts: prior.Attempts, RateLimited: prior.RateLimited, Usage: prior.Usage,
		TaskVersion: prior.TaskVersion, Time: prior.Time, Seq: seq,
	}
	if prior.Audit != nil {
		e.Audit = prior.Audit
		e.Candidate = prior.Candidate
		e.Confidence = prior.Confidence
	}
	for _, a := range prior.History {
		a.Reply = ""
		a.Value = nil
		e.History = append(e.History, a)
	}
	o.Earlier = append(append([]Earlier(nil), prior.Earlier...), e)
	if o.Status == StatusDiscarded { // which keeps nothing of the document
		for i := range o.Earlier {
			o.Earlier[i].Candidate = nil
		}
	}
}

// SetRaw keeps the bytes of a bad job.
func (o *Outcome) SetRaw(message []byte) {
	if utf8.Valid(message) {
		o.Raw = string(message)
	} else {
		o.RawBase64 = message
	}
}

// Summary is the small message that stands for an outcome kept in the object store.
func (o *Outcome) Summary(ref *Ref) *Outcome {
	return &Outcome{
		ID: o.ID, Key: o.Key, Task: o.Task, TaskVersion: o.TaskVersion, Fingerprint: o.Fingerprint, Time: o.Time,
		Outcome: repair.Outcome{
			Status: o.Status, Reason: o.Reason, Attempts: o.Attempts, RateLimited: o.RateLimited, Usage: o.Usage,
			Score: repair.Score{Confidence: o.Confidence}, Escalated: o.Escalated,
		},
		Reused: o.Reused, Original: o.Original, Ref: ref, Format: o.Format,
	}
}

// DecodeOutcome reads a message. Keys that a later release has added are ignored.
func DecodeOutcome(data []byte) (*Outcome, error) {
	var stored storedOutcome
	if err := json.Unmarshal(data, &stored); err != nil {
		return nil, fmt.Errorf("not an outcome: %w", err)
	}
	o := stored.restore()
	if o.Format > Format {
		return nil, fmt.Errorf("the outcome has format %d and this emend reads up to %d: upgrade emend",
			o.Format, Format)
	}
	o.Transcript = nil
	return o, nil
}
