package review

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/store"
	"github.com/emend/emend/repair"
)

const maxReasonBytes = 4 << 10

// Verdict is what an item's task makes of a reviewer's value.
type Verdict struct {
	// Value is the value after the task's clean-ups, if it can be read at all.
	Value    json.RawMessage  `json:"-"`
	Problems []repair.Problem `json:"problems"`
	Evidence []repair.Span    `json:"evidence"`

	// Cleaned tells of each place where the clean-ups make Value differ from what was given.
	Cleaned []repair.Problem `json:"cleaned,omitempty"`

	// Overrulable says that there are problems, and that a stated reason may overrule them all.
	Overrulable bool `json:"overrulable"`

	version string
}

// InvalidError reports a value that was not approved, since it fails the task's checks.
type InvalidError struct{ Verdict }

func (e *InvalidError) Error() string {
	var b strings.Builder
	b.WriteString("the value fails the task's checks:")
	for _, p := range e.Problems {
		fmt.Fprintf(&b, "\n  %s: %s", Place(p.Path), p.Message)
	}
	return b.String()
}

// Check judges a value for an item, and changes nothing.
func (d *Desk) Check(ctx context.Context, it *Item, value json.RawMessage) (Verdict, error) {
	if it.NeedsID() || it.Job == nil {
		return Verdict{}, refuse(
			"a %s item has no id of its own to give a value to: retry it under one, or discard it", it.Reason)
	}
	if it.Job.Validator != nil {
		return Verdict{}, refuse("only the program that submitted this job has its validator, so no value " +
			"can be checked here: discard the item, or have that program ask again")
	}
	t, err := d.Task(ctx, it)
	if err != nil {
		return Verdict{}, err
	}
	v, err := t.JudgeValue(ctx, it.Job.Document(), value)
	binding := slices.ContainsFunc(v.Problems, func(p repair.Problem) bool {
		return p.Check != repair.CheckRule && p.Check != repair.CheckGrounded
	})
	return Verdict{
		Value: v.Value.JSON, Problems: v.Problems, Evidence: it.Job.Place(ctx, v.Evidence),
		Overrulable: len(v.Problems) > 0 && !binding, version: t.Version, Cleaned: cleaned(value, v.Value.JSON),
	}, err
}

func cleaned(given, published json.RawMessage) (notes []repair.Problem) {
	if published == nil {
		return nil
	}
	for _, c := range appendChanges(nil, "", parse(given), parse(published)) {
		message := fmt.Sprintf("%.200s is published as %.200s", c.Before, c.After)
		if c.Before == nil {
			message = fmt.Sprintf("%.200s is added", c.After)
		} else if c.After == nil {
			message = fmt.Sprintf("%.200s is left out", c.Before)
		}
		notes = append(notes, repair.Problem{Path: c.Path, Message: message})
	}
	return notes
}

// Approve publishes a value as the job's result; nil means the item's candidate.
// The value must pass the task's checks, or else the error is an [*InvalidError].
// A reason overrules rules and grounding, and nothing else.
//
// Approve and [Desk.Discard] return a [*ClosedError] when another decision came
// first, and the outcome with [store.ErrDeferred] when it has to wait for room.
func (d *Desk) Approve(
	ctx context.Context, it *Item, by string, value json.RawMessage, reason string,
) (*wire.Outcome, error) {
	o, err := d.Approval(ctx, it, by, value, reason)
	if err != nil {
		return nil, err
	}
	return o, d.Publish(ctx, it, o)
}

// Approval returns the outcome that [Desk.Approve] would publish, and changes nothing.
func (d *Desk) Approval(
	ctx context.Context, it *Item, by string, value json.RawMessage, reason string,
) (*wire.Outcome, error) {
	if value == nil {
		value = it.Candidate
	}
	if value == nil && !it.NeedsID() {
		return nil, refuse("the item has no candidate, so it needs a value")
	}
	v, err := d.Check(ctx, it, value)
	if err != nil {
		return nil, err
	}
	decision := newDecision(wire.ActionApprove, by, reason)
	overruled := v.Overrulable && decision.Reason != ""
	if len(v.Problems) > 0 && !overruled {
		return nil, &InvalidError{v}
	}
	decision.Overruled = v.Problems
	o := it.successor(wire.StatusApproved, decision)
	o.Value = v.Value
	o.Evidence = v.Evidence
	o.TaskVersion = v.version
	o.Omitted = it.Omitted
	o.Job = it.Job
	o.Kept = it.Kept
	return o, checkReason(decision.Reason)
}

// Discard closes an item without a result. The job stays answered, so that it is not paid for again.
func (d *Desk) Discard(ctx context.Context, it *Item, by, reason string) (*wire.Outcome, error) {
	o, err := it.Discarding(by, reason)
	if err != nil {
		return nil, err
	}
	return o, d.Publish(ctx, it, o)
}

// Discarding returns the outcome that [Desk.Discard] would publish.
func (it *Item) Discarding(by, reason string) (*wire.Outcome, error) {
	decision := newDecision(wire.ActionDiscard, by, reason)
	return it.successor(wire.StatusDiscarded, decision), checkReason(decision.Reason)
}

// Publish puts an outcome from [Desk.Approval] or [Item.Discarding] in its item's place.
func (d *Desk) Publish(ctx context.Context, it *Item, o *wire.Outcome) error {
	err := d.decide(ctx, it, o)
	stands := err == nil || errors.Is(err, store.ErrDeferred)
	if stands && o.Status == wire.StatusDiscarded && it.Kept != nil {
		_, _ = d.Store.Kept.Drop(context.WithoutCancel(ctx), it.Task, it.Key) // or else it goes when its time is up
	}
	return err
}

func newDecision(action, by, reason string) *wire.Decision {
	now := time.Now().UTC().Truncate(time.Millisecond)
	return &wire.Decision{Action: action, By: by, At: now, Reason: strings.TrimSpace(reason)}
}

// successor is the outcome that takes the item's place.
func (it *Item) successor(status repair.Status, decision *wire.Decision) *wire.Outcome {
	o := &wire.Outcome{
		ID: it.ID, Key: it.Key, Task: it.Task, Meta: it.Meta,
		TaskVersion: it.TaskVersion, Fingerprint: it.Fingerprint, Decision: decision,
		Outcome: repair.Outcome{Status: status, Attempts: it.Attempts, RateLimited: it.RateLimited, Usage: it.Usage},
	}
	o.Follow(it.Outcome, it.Seq)
	return o
}

func (d *Desk) decide(ctx context.Context, it *Item, o *wire.Outcome) error {
	return d.explainLoss(ctx, d.Store.Reviews.Decide(ctx, it.record, o))
}

func checkReason(reason string) error {
	if len(reason) > maxReasonBytes || !utf8.ValidString(reason) {
		return refuse("a reason is UTF-8 text of at most %d bytes", maxReasonBytes)
	}
	return nil
}

// explainLoss turns the error of a write that another came before into a [*ClosedError].
func (d *Desk) explainLoss(ctx context.Context, err error) error {
	if lost, ok := errors.AsType[*store.LostError](err); ok {
		return d.closedBy(ctx, lost.Winner)
	}
	return err
}
