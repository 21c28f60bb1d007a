package eval

import (
	"strconv"

	"github.com/emend/emend/repair"
	"github.com/emend/emend/repair/recall"
	"github.com/emend/emend/repair/task"
)

// HoldOut keeps a task that learns from showing a case its own answer: a reviewed case
// with its id, or with the same words as its input. Each case sees the examples of its own scope.
func HoldOut(t *task.Task, cases []Case) {
	if t.Learner == nil {
		return
	}
	t.Recall = func(job repair.Job) ([]repair.Neighbor, []string) {
		position, err := strconv.Atoi(job.ID)
		if err != nil || position < 0 || position >= len(cases) {
			return nil, nil
		}
		c := cases[position]
		job.Meta = c.meta
		return t.Learner.Recall(job, func(m recall.Match) bool { return m.ID == c.ID || m.Similarity == 1 })
	}
}
