package repair

import (
	"context"
	"errors"
	"slices"
	"strings"
)

// judge makes an attempt of the reply at the end of the history. A check that cannot judge now costs no attempt.
func (r *run) judge(ctx context.Context) (Verdict, error) {
	v, err := r.judgeAttempt(ctx, len(r.History)-1)
	_, ended := errors.AsType[*ending](err)
	if err == nil || ended {
		r.Spent.Attempts++
		r.Scoring.Doubts = nil
	}
	return v, err
}

// judgeAttempt judges History[i], given that those before it are judged and that Last and Best are theirs.
// It records the attempt's fixes and problems, and keeps Last and Best current. Spent is left alone.
func (r *run) judgeAttempt(ctx context.Context, i int) (Verdict, error) {
	a := &r.History[i]
	if why := r.task.abstention(a.Reply); why != "" && !a.Cut {
		return Verdict{}, &ending{ReasonFlagged, why}
	}
	reading, patched := r.read(a, r.Last)
	v, err := r.task.check(ctx, r.job.Input, r.keepUnquestioned(i, reading))
	var lost []Problem
	if err == nil {
		lost, err = r.losses(ctx, i, v)
	}
	if errors.Is(err, ErrTooLarge) {
		return v, r.tooLargeToCheck(i, v, err)
	}
	if err != nil {
		return v, err
	}

	// A fragment in place of a patch must not replace the value that it was to mend.
	isFragment := a.Patch && !patched && len(lost) > 0
	if isFragment {
		v = Verdict{Reading: unreadable(notAPatch)}
	}
	passed := len(v.Problems) == 0
	if len(lost) > 0 {
		v.Problems = tidy(append(v.Problems, lost...))
	}
	a.Fixes = v.Fixes
	a.Problems = v.Problems
	if v.Value.JSON == nil {
		return v, nil
	}

	r.noteLikelihood(i, v.Value, patched)
	r.Last = &Candidate{Attempt: i, JSON: v.Value.JSON, Problems: v.Problems, Evidence: v.Evidence}
	if r.Best == nil || passed || len(v.Problems) <= len(r.Best.Problems) {
		r.Best = r.Last
	}
	if passed && len(lost) > 0 && !r.mayAskToRestore(i) {
		return v, &ending{ReasonFlagged, "the repair passes only by leaving out values that an earlier reply had"}
	}
	return v, nil
}

func (r *run) tooLargeToCheck(attempt int, v Verdict, err error) error {
	r.Best = &Candidate{Attempt: attempt, JSON: v.Value.JSON}
	return &ending{ReasonTooLarge, strings.TrimPrefix(err.Error(), ErrCheck.Error()+": ")}
}

// mayAskToRestore reports whether an attempt is left after attempt i, and the model has not yet been told of a loss.
func (r *run) mayAskToRestore(i int) bool {
	told := slices.ContainsFunc(r.History[:i], func(a Attempt) bool { return hasProblemOf(a.Problems, CheckDropped) })
	return !told && i+1 < r.limits.Attempts
}

func hasProblemOf(problems []Problem, check string) bool {
	return slices.ContainsFunc(problems, func(p Problem) bool { return p.Check == check })
}

// read returns the value in an attempt's reply, and whether that is base with a patch applied.
func (r *run) read(a *Attempt, base *Candidate) (reading Reading, patched bool) {
	switch {
	case a.Cut:
		return unreadable("the reply was cut off before its end; give all of it, with nothing left out"), false
	case a.Patch && base != nil:
		return r.task.readPatch(r.job.Input, base, a.Reply)
	}
	return r.task.read(a.Reply), false
}
