package repair_test

import (
	"testing"

	"github.com/emend/emend/repair"
	"github.com/emend/emend/repair/check"
)

func TestWithoutRescueOnlyOptionalNullsAreMended(t *testing.T) {
	for reply, want := range map[string]string{
		`{"n":7,"day":null}`:   `rescued 1 {"n":7}`,
		`{"n":"7","day":null}`: "fallback 3 attempts",
		`{"n":7,"day":null,}`:  "fallback 3 attempts",
		`{"n":null}`:           "fallback 3 attempts",
	} {
		task := newTask(t, countSchema, says(reply))
		task.NoRescue = true
		expect(t, run(t, task, repair.Job{}), want)
	}
}

func TestAnAbstentionIsNeverAValue(t *testing.T) {
	anyText, _ := check.Pattern(".+")
	ownWord, _ := check.Labels([]string{"yes", "not_applicable"}, nil)
	for _, tt := range []struct {
		output      repair.Output
		reply, want string
	}{
		{anyText, `{"not_applicable":"a recipe"}`, "fallback 1 flagged"},
		{anyText, `{"not_applicable":""}`, "fallback 1 flagged"},
		{anyText, `**not_applicable**`, "fallback 1 flagged"},
		{anyText, `not_applicable: a recipe`, "fallback 1 flagged"},
		{anyText, `it says not_applicable`, `first_try 1 "it says not_applicable"`},
		{ownWord, `not_applicable`, `first_try 1 "not_applicable"`},
	} {
		task := &repair.Task{Output: tt.output, Abstain: "about sheep", Steps: []repair.Step{{Model: says(tt.reply)}}}
		out := run(t, task, repair.Job{})
		expect(t, out, tt.want)
		if v, err := task.Judge(t.Context(), sheep, tt.reply); err != nil || (len(v.Problems) > 0) != (out.Status == repair.Fallback) {
			t.Errorf("%s: Judge finds %v, %v, unlike a run", tt.reply, v.Problems, err)
		}
	}
}
