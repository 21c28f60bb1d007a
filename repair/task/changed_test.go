package task_test

import (
	"context"
	"testing"

	"github.com/emend/emend/repair"
	"github.com/emend/emend/repair/task"
)

func TestATaskKnowsWhenGoCodeHasChangedHowItJudges(t *testing.T) {
	parse := func(keys string) *task.Task {
		parsed, err := task.Parse("t", []byte("{name: t, rules: [{assert: 'size(output) > 0'}], "+keys+"}"), task.Env{})
		if err != nil {
			t.Fatal(err)
		}
		return parsed
	}
	other := parse("labels: [other], grounded: [''], remote: [{subject: other}]")
	inGo := repair.CheckFunc(func(context.Context, *repair.Subject) ([]repair.Problem, error) { return nil, nil })
	changes := map[string]func(*task.Task){
		"added check":    func(t *task.Task) { t.Checks = append(t.Checks, inGo) },
		"removed check":  func(t *task.Task) { t.Checks = t.Checks[1:] },
		"replaced rules": func(t *task.Task) { t.Checks[0] = inGo },
		"other remote":   func(t *task.Task) { t.Checks[1] = other.Checks[2] },
		"other output":   func(t *task.Task) { t.Output = other.Output },
		"other task":     func(t *task.Task) { t.Task = other.Task },
	}
	for _, form := range []string{
		"schema: {type: object, properties: {n: {type: number}}}, clean: [{path: /n, round: 2}]",
		"labels: [a, b], aliases: {first: a}",
		"pattern: '[a-z]+', max_length: 9",
	} {
		for name, change := range changes {
			parsed := parse(form + ", remote: [{subject: validate}]")
			if !parsed.JudgesAsDefined() {
				t.Fatalf("%s: counts as changed from the start", form)
			}
			change(parsed)
			if parsed.JudgesAsDefined() {
				t.Errorf("%s: %s goes unnoticed", form, name)
			}
		}
	}
}
