package repair

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/emend/emend/repair/internal/loss"
	"github.com/emend/emend/repair/rescue"
)

// losses returns a problem for each place where v, the verdict on attempt i, has lost what an earlier reply held.
// Leaving things out is the easiest way to pass a check. Package loss has the rule.
func (r *run) losses(ctx context.Context, i int, v Verdict) ([]Problem, error) {
	schema := r.task.Output.Schema()
	if i == 0 || schema == nil || v.Value.JSON == nil {
		return nil, nil
	}
	var failure error
	read := func(value []byte) Reading { return r.task.Output.Read(string(value), false) }
	repaired := loss.Repair{
		JSON: v.Value.JSON, Problems: lossProblems(v.Problems), Document: documentText(r.job.Input), Schema: schema,
		Instructions:  r.task.Instructions,
		MayBeFragment: r.History[i].Patch,
		CheckForm:     func(value []byte) []loss.Problem { return lossProblems(read(value).Problems) },
		Check: func(value []byte) []loss.Problem {
			if failure != nil {
				return nil
			}
			var variant Verdict
			variant, failure = r.task.check(ctx, r.job.Input, read(value))
			return lossProblems(variant.Problems)
		},
	}
	var problems []Problem
	for _, l := range loss.Find(repaired, r.heldBefore(i)) {
		if !r.wasMisquoted(l.Path) {
			problems = append(problems, Problem{Path: l.Path, Message: describeLoss(l), Check: CheckDropped})
		}
	}
	return problems, failure
}

var jsonSpaces = strings.NewReplacer(`\\`, " ", `\n`, " ", `\r`, " ", `\t`, " ", ",", ", ")

// documentText keeps apart the words and numbers that compact JSON runs together.
func documentText(in Input) string {
	if in.IsJSON {
		return jsonSpaces.Replace(in.Text)
	}
	return in.Text
}

// heldBefore returns what each attempt before i held: its value, or else its text without the reasoning.
func (r *run) heldBefore(i int) []string {
	var held []string
	var base *Candidate
	for j := range i {
		a := &r.History[j]
		value := r.valueOf(j, base)
		switch {
		case value != nil:
			base = &Candidate{Attempt: j, JSON: value, Problems: a.Problems}
			held = append(held, string(value))
		case !a.Patch:
			answer, _ := rescue.Answer(a.Reply) // empty if the reasoning never ends: a draft is no answer
			held = append(held, answer)
		}
	}
	return slices.Compact(held)
}

// valueOf returns the value that attempt i was judged by, and nil if it had none.
func (r *run) valueOf(i int, base *Candidate) []byte {
	a := &r.History[i]
	if r.Last != nil && r.Last.Attempt == i {
		return r.Last.JSON
	}
	if a.Patch && hasProblemOf(a.Problems, CheckSyntax) {
		return nil
	}
	reading, _ := r.read(a, base)
	return reading.Value.JSON
}

func lossProblems(problems []Problem) []loss.Problem {
	sources := map[string]loss.Source{CheckSchema: loss.Form, CheckGrounded: loss.Grounding}
	var converted []loss.Problem
	for _, p := range problems {
		if p.Check != CheckSyntax {
			source := cmp.Or(sources[p.Check], loss.Rule)
			converted = append(converted, loss.Problem{Path: p.Path, Message: p.Message, Source: source})
		}
	}
	return converted
}

func describeLoss(l loss.Loss) string {
	values := strings.Join(l.Values, ", ")
	if more := l.Items - len(l.Values); more > 0 {
		values += fmt.Sprintf(" and %d more", more)
	}
	if l.Items > 0 {
		return "the list lacks items that an earlier reply had; put them back, corrected where wrong: " + values
	}
	return "an earlier reply had a value here; put it back, corrected if wrong: " + values
}
