package repair

import (
	"context"
	"errors"
	"strings"
)

// judge makes an attempt of the reply at the end of the history.
func (r *run) judge(ctx context.Context) (Verdict, error) {
	a := &r.History[len(r.History)-1]
	if why := r.task.abstention(a.Reply); why != "" && !a.Cut {
		r.Spent.Attempts++
		return Verdict{}, &ending{ReasonFlagged, why}
	}
	v, err := r.task.check(ctx, r.job.Input, r.read(a))
	if errors.Is(err, ErrTooLarge) {
		r.Spent.Attempts++
		r.Best = &Candidate{JSON: v.Value.JSON}
		return v, &ending{ReasonTooLarge, strings.TrimPrefix(err.Error(), ErrCheck.Error()+": ")}
	}
	if err != nil {
		return v, err
	}
	r.Spent.Attempts++
	a.Fixes, a.Problems = v.Fixes, v.Problems
	if v.Value.JSON == nil {
		return v, nil
	}

	passed, warned := len(v.Problems) == 0, r.Last != nil && r.Last.Attempt != r.Whole.Attempt
	drops := dropped(r.Whole, v.Value.Data)
	v.Problems = tidy(append(v.Problems, drops...))
	a.Problems = v.Problems
	r.Last = &Candidate{Attempt: len(r.History) - 1, JSON: v.Value.JSON, Problems: v.Problems, Evidence: v.Evidence}
	if len(drops) == 0 {
		r.Whole = r.Last
	}
	if r.Best == nil || passed || len(v.Problems) <= len(r.Best.Problems) {
		r.Best = r.Last
	}
	if passed && len(drops) > 0 && (warned || r.Spent.Attempts >= r.limits.Attempts) {
		return v, &ending{ReasonFlagged, "the repair passes only by deleting list items that had no problem"}
	}
	return v, nil
}

func (r *run) read(a *Attempt) Reading {
	switch {
	case a.Cut:
		return unreadable("the reply was cut off before its end; give a complete, compact reply")
	case a.Patch:
		return r.task.readPatch(r.Last, a.Reply)
	}
	return r.task.read(a.Reply)
}
