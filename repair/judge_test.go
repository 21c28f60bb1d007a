package repair_test

import (
	"context"
	"fmt"
	"slices"
	"testing"

	"github.com/emend/emend/repair"
	"github.com/emend/emend/repair/check"
)

func TestATextTaskTakesOnlyAStringAsAValue(t *testing.T) {
	anything, err := check.Pattern(".+")
	if err != nil {
		t.Fatal(err)
	}
	task := &repair.Task{Output: anything}
	for value, valid := range map[string]bool{`"null"`: true, `null`: false, `12`: false, `"open`: false} {
		if v, err := task.JudgeValue(t.Context(), sheep, []byte(value)); err != nil || (len(v.Problems) == 0) != valid {
			t.Errorf("%s: %v, %v", value, v.Problems, err)
		}
	}
}

func TestProblemsThatCanBeOverruledHideNoOther(t *testing.T) {
	task := newTask(t, countSchema)
	task.Checks = []repair.Check{repair.CheckFunc(func(context.Context, *repair.Subject) (problems []repair.Problem, _ error) {
		for i := range 500 {
			problems = append(problems, repair.Problem{Message: fmt.Sprint(i), Check: repair.CheckGrounded})
		}
		return append(problems, repair.Problem{Message: "no", Check: repair.CheckRemote}), nil
	})}
	v, _ := task.JudgeValue(t.Context(), sheep, []byte(`{"n":1}`))
	if len(v.Problems) > 100 || !slices.ContainsFunc(v.Problems, func(p repair.Problem) bool { return p.Check == repair.CheckRemote }) {
		t.Errorf("%d problems, or not the validator's", len(v.Problems))
	}
}
