// Package recheck judges a stored value by its task as the task is today.
//
// A worker has the whole task, and calls [Judge]. Producers and readers have
// only the definition that workers have stored, and use a [Checker]. No model is called.
package recheck

import (
	"context"
	"fmt"
	"slices"

	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/repair"
)

// Judge runs t's checks on the value of a result, or on the reviewer's value in an outdated item.
// What the reviewer has overruled is no problem. An error means that a check could not judge now.
func Judge(ctx context.Context, t *repair.Task, in repair.Input, o *wire.Outcome) (repair.Verdict, error) {
	v, err := t.JudgeValue(ctx, in, o.ValueOrCandidate())
	if err != nil {
		return v, err
	}
	v.Problems = slices.DeleteFunc(v.Problems, func(p repair.Problem) bool { return overruled(o, p) })

	// The checks have seen the value after its clean-ups, which is not the one that is stored.
	for _, fix := range v.Fixes {
		v.Problems = append(v.Problems, repair.Problem{
			Path: fix.Path, Check: repair.CheckSchema, Message: "the task's clean-ups now change this value",
		})
	}
	return v, nil
}

// overruled reports whether the approval behind o has accepted p. A place may have
// many rules, so a rule is known by its message; it has only one grounding.
func overruled(o *wire.Outcome, p repair.Problem) bool {
	if o.Decision == nil {
		return false
	}
	return slices.ContainsFunc(o.Decision.Overruled, func(accepted repair.Problem) bool {
		samePlace := accepted.Check == p.Check && accepted.Path == p.Path
		return samePlace && (p.Check == repair.CheckGrounded || accepted.Message == p.Message)
	})
}

// Outdate turns o into a fallback, with the value that has its problems as the candidate.
func Outdate(o *wire.Outcome) {
	o.Candidate = o.ValueOrCandidate()
	o.Value = nil
	o.Status = repair.Fallback
	o.Reason = wire.ReasonOutdated
	o.Detail = "the value is from another version of the task, and fails today's checks: submit the job again"
	if o.Decision != nil && o.Decision.Action == wire.ActionApprove {
		o.Detail = fmt.Sprintf("the value that %s approved fails the task's checks as they are now", o.Decision.By)
	}
}

// IsSure reports whether t would publish a model's result by today's confidence, which the version leaves out.
func IsSure(t *repair.Task, job repair.Job, o *wire.Outcome) bool {
	if t.Confidence == nil {
		return true
	}
	isCovered := !t.MakesPromise() || t.IsOwnAnswer(job, o.AnsweredBy())
	return isCovered && o.Confidence != nil && *o.Confidence >= t.Confidence.Min
}
