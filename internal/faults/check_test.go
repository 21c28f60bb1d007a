//go:build linux

package faults

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/emend/emend/budget"
	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/repair"
)

// A finding is something that the checker says of a job.
type finding string

// These fail a run.
const (
	unsent     finding = "not queued in time"
	lost       finding = "lost"
	doubled    finding = "doubled"
	wrong      finding = "wrong outcome"
	condemned  finding = "ended as crashed"
	overBudget finding = "over budget, beyond the unconfirmed tokens"
	unreported finding = "billed more than the outcome reports"
)

// allowance is allowed, and counted so that it stays in view.
const allowance finding = "over budget, within the unconfirmed tokens"

var broken = []finding{unsent, lost, doubled, wrong, condemned, overBudget, unreported}

// judge compares a job's outcomes with its right answer and the provider's bill.
func judge(j *job, outcomes []*wire.Outcome) (found []finding) {
	if j.copies.Load() == 0 {
		return []finding{unsent}
	}
	if len(outcomes) == 0 {
		return []finding{lost}
	}
	if len(outcomes) > 1 {
		found = append(found, doubled)
	}
	o := outcomes[0]
	if o.Reason == wire.ReasonCrashed {
		found = append(found, condemned)
	} else if !right(j, o) {
		found = append(found, wrong)
	}
	switch billed := j.billed.Load(); {
	case o.Usage.Tokens() > j.budget() || billed > j.budget()+o.Usage.UnconfirmedTokens:
		found = append(found, overBudget)
	case billed > o.Usage.Tokens()+o.Usage.UnconfirmedTokens:
		found = append(found, unreported)
	case billed > j.budget():
		found = append(found, allowance)
	}
	return found
}

func right(j *job, o *wire.Outcome) bool {
	if o.Key != wire.Key(j.id()) || !bytes.Equal(o.Meta, j.meta()) || o.Usage.Tokens() > j.billed.Load() {
		return false
	}
	if j.needs == never {
		return o.Status == repair.Fallback && o.Reason == repair.ReasonTokens && o.Value == nil && o.Attempts >= 3
	}
	return o.Kind() == wire.Results && o.Attempts == j.needs && string(o.Value) == fmt.Sprintf(`{"try":%d,"answer":%d}`, j.needs, 3*j.n)
}

// verdict describes, by finding, each job that has it.
type verdict map[finding][]string

// check judges all jobs, given the stored outcomes by id.
func check(jobs []job, outcomes map[string][]*wire.Outcome) verdict {
	v := verdict{}
	for i := range jobs {
		j := &jobs[i]
		for _, f := range judge(j, outcomes[j.id()]) {
			v[f] = append(v[f], describe(j, outcomes[j.id()]))
		}
		delete(outcomes, j.id())
	}
	for id := range outcomes {
		v[wrong] = append(v[wrong], fmt.Sprintf("no job has the id %.80q", id))
	}
	return v
}

func describe(j *job, outcomes []*wire.Outcome) string {
	s := fmt.Sprintf("job %d (key %s, needs %d, copies %d) was billed %d of %d", j.n, wire.Key(j.id()), j.needs, j.copies.Load(), j.billed.Load(), j.budget())
	for _, o := range outcomes {
		s += fmt.Sprintf("; %s %s %s%s after %d attempts, %d tokens and %d unconfirmed",
			o.Status, o.Reason, o.Detail, o.Value, o.Attempts, o.Usage.Tokens(), o.Usage.UnconfirmedTokens)
	}
	return s
}

func (v verdict) String() string {
	var b strings.Builder
	for _, f := range slices.Concat(broken, []finding{allowance}) {
		fmt.Fprintf(&b, "\n%7d %s", len(v[f]), f)
	}
	return b.String()
}

func TestJudge(t *testing.T) {
	type outcomes = []*wire.Outcome
	const limit = fullCall + lastCall
	answer := func(edit func(*wire.Outcome)) *wire.Outcome {
		o := &wire.Outcome{Key: wire.Key("job-8"), Meta: []byte("8"), Outcome: repair.Outcome{
			Status: repair.Repaired, Attempts: 2, Value: []byte(`{"try":2,"answer":24}`), Usage: budget.Usage{OutputTokens: limit},
		}}
		edit(o)
		return o
	}
	good, crash := answer(func(*wire.Outcome) {}), answer(func(o *wire.Outcome) { o.Usage.UnconfirmedTokens = 500 })
	tests := []struct {
		name     string
		billed   int64
		copies   int32
		outcomes outcomes
		want     []finding
	}{
		{"the whole budget", limit, 1, outcomes{good}, nil},
		{"no outcome", limit, 1, nil, []finding{lost}},
		{"two outcomes", limit, 2, outcomes{good, good}, []finding{doubled}},
		{"another job's value", limit, 1, outcomes{answer(func(o *wire.Outcome) { o.Value = []byte(`{"try":2,"answer":27}`) })}, []finding{wrong}},
		{"a needless fallback", limit, 1, outcomes{answer(func(o *wire.Outcome) { o.Status = repair.Fallback })}, []finding{wrong}},
		{"crashed", limit, 1, outcomes{answer(func(o *wire.Outcome) { o.Reason = wire.ReasonCrashed })}, []finding{condemned}},
		{"one token over", limit + 1, 1, outcomes{good}, []finding{overBudget}},
		{"a reported crash", limit + 500, 1, outcomes{crash}, []finding{allowance}},
		{"more than was reported", limit + 501, 1, outcomes{crash}, []finding{overBudget}},
		{"a copy's first call", limit + 1100, 2, outcomes{good}, []finding{overBudget}},
		{"a call left out", limit, 1, outcomes{answer(func(o *wire.Outcome) { o.Usage.OutputTokens-- })}, []finding{unreported}},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			j := &job{n: 8, needs: 2}
			j.billed.Store(tt.billed)
			j.copies.Store(tt.copies)
			if got := judge(j, tt.outcomes); !slices.Equal(got, tt.want) {
				t.Errorf("judge() = %q, want %q", got, tt.want)
			}
		})
	}
}
