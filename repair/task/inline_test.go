package task_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/emend/emend/repair/task"
)

func TestInlineRefusesWhatReachesOutsideTheJob(t *testing.T) {
	for keys, want := range map[string]string{
		`"name":"t","labels":["a"]`:                 "cannot have name",
		`"schema_file":"task.go"`:                   "cannot have schema_file",
		`"labels":["a"],"remote":[{"subject":"a"}]`: "cannot have remote",
		`"labels":["a"],"source":{"stream":"S"}`:    "cannot have source",
		`"labels":["a"],"breaker":{"off":true}`:     "cannot have breaker",
		`"labels":["a"],"budget":{"attempts":11}`:   "above the limit",
		`"schema":{"$ref":"task.go"}`:               "schema: ",
	} {
		if _, err := task.NewInline(env).Compile([]byte("{" + keys + "}")); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", keys, err, want)
		}
	}
}

func TestInlineCacheIsSharedAndBounded(t *testing.T) {
	for name, others := range map[string]struct{ count, size int }{"by count": {300, 1}, "by bytes": {5, 1 << 20}} {
		t.Run(name, func(t *testing.T) {
			inline := task.NewInline(env)
			compile := func(instructions string) *task.Task {
				compiled, err := inline.Compile(fmt.Appendf(nil, `{"labels":["a"],"instructions":%q}`, instructions))
				if err != nil {
					t.Error(err)
				}
				return compiled
			}
			var shared [8]*task.Task
			var wg sync.WaitGroup
			for i := range shared {
				wg.Go(func() { shared[i] = compile("first") })
			}
			wg.Wait()
			if first := shared[0]; shared != [8]*task.Task{first, first, first, first, first, first, first, first} || first.Name != "inline" {
				t.Fatal("equal definitions did not give one task called inline")
			}
			for i := range others.count {
				compile(fmt.Sprint(i, strings.Repeat("x", others.size)))
			}
			if compile("first") == shared[0] {
				t.Error("the oldest task was never dropped")
			}
		})
	}
}
