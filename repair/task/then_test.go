package task_test

import (
	"strings"
	"testing"

	"github.com/emend/emend/repair/task"
)

func TestChainsAtLoad(t *testing.T) {
	tests := []struct{ name, then, want string }{
		{"each before those that it starts", "a:d,b b:c d:c c:", "a b d c"},
		{"in any order of files", "c: b:c a:b", "a b c"},
		{"itself", "a:a", "a.yaml:1: then: the tasks make a cycle: a, then a"},
		{"a cycle", "a:b b:c c:b", "cycle: c, then b, then c"},
		{"a misspelt name", "a:receipd receipt:", `there is no task "receipd": did you mean "receipt"?`},
		{"twice", "a:b,b b:", "b is listed twice"},
		{"no name", "a:inline", "want the name of a task"},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			got, err := chainOrder(tt.then)
			if err != nil {
				got = err.Error()
			}
			if !strings.Contains(got, tt.want) {
				t.Errorf("got %q, want %q", got, tt.want)
			}
		})
	}
}

// chainOrder takes tasks as "name:next,next", between spaces.
func chainOrder(spec string) (string, error) {
	var tasks []*task.Task
	for one := range strings.FieldsSeq(spec) {
		name, next, _ := strings.Cut(one, ":")
		t, err := task.Parse(name+".yaml", []byte("{name: "+name+", labels: [x, z], then: ["+next+"]}"), task.Env{})
		if err != nil {
			return "", err
		}
		tasks = append(tasks, t)
	}
	ordered, err := task.InChainOrder(tasks)
	var names []string
	for _, t := range ordered {
		names = append(names, t.Name)
	}
	return strings.Join(names, " "), err
}

func TestThenAndReuseLeaveTheVersionAlone(t *testing.T) {
	plain, err := task.Parse("a.yaml", []byte("{name: a, labels: [x, z]}"), task.Env{})
	if err != nil {
		t.Fatal(err)
	}
	chained, err := task.Parse("a.yaml", []byte("{name: a, labels: [x, z], reuse: false, then: [b]}"), task.Env{})
	if err != nil || chained.Version != plain.Version {
		t.Errorf("got %v, %v", chained, err)
	}
}

func TestThenIsRefusedWhereItCannotWork(t *testing.T) {
	_, err := task.NewInline(task.Env{}).Compile([]byte(`{"labels":["x","z"],"then":["b"]}`))
	if err == nil || !strings.Contains(err.Error(), "cannot have then") {
		t.Errorf("an inline task got %v", err)
	}
	_, err = task.Parse("a.yaml", []byte(`{name: a, labels: [x, z], then: [{task: b, when: "output.kind == 'x'"}]}`), task.Env{})
	if err == nil || !strings.Contains(err.Error(), "output.kind") {
		t.Errorf("a condition on a key of a label got %v", err)
	}
}

func TestAConditionThatNoLabelMeetsIsRefused(t *testing.T) {
	for when, refused := range map[string]bool{
		`output == "Receipt"`:                    true,
		`output in ["receipd", "bill"]`:          true,
		`output == "receipt"`:                    false,
		`output != "receipt"`:                    false,
		`output == "other" && size(input) > 100`: false,
	} {
		file := `{name: a, labels: [receipt, other], then: [{task: b, when: '` + when + `'}]}`
		_, err := task.Parse("a.yaml", []byte(file), task.Env{})
		if (err != nil) != refused || (refused && !strings.Contains(err.Error(), "labels: receipt, other")) {
			t.Errorf("%s: got %v", when, err)
		}
	}
}
