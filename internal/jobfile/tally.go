package jobfile

import (
	"fmt"
	"strings"

	"github.com/emend/emend/budget"
	"github.com/emend/emend/client"
	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/repair"
)

// Tally counts rows. The zero value is ready to use.
type Tally struct {
	Rows, Bad int
	Standings map[client.Standing]int

	// Statuses leaves out the bad rows.
	Statuses map[repair.Status]int

	// Reused counts the jobs that this batch queued and that took an equal job's answer.
	Reused int

	// Spent is the usage of the jobs that this batch queued, and Used that of all rows.
	// Both include the tasks that rows have gone on to.
	Spent, Used budget.Usage

	// Next counts the rows in each of those tasks.
	Next map[string]*Tally
}

// Add counts a row.
func (t *Tally) Add(row *Row) {
	if t.Rows == 0 {
		t.Standings = map[client.Standing]int{}
		t.Statuses = map[repair.Status]int{}
		t.Next = map[string]*Tally{}
	}
	t.Rows++
	if row.Err != nil {
		t.Bad++
		return
	}
	t.Standings[row.Standing]++
	if row.Outcome == nil {
		return
	}
	t.Statuses[row.Outcome.Status]++
	first := Step{Standing: row.Standing, Outcome: row.Outcome}
	if first.isNew() && row.Outcome.Reused != "" {
		t.Reused++
	}
	t.addUsage(first)
	for _, step := range row.Next {
		task := step.Outcome.Task
		if t.Next[task] == nil {
			t.Next[task] = new(Tally)
		}
		t.Next[task].Add(&Row{Standing: step.Standing, Outcome: step.Outcome})
		t.addUsage(step)
	}
}

// isNew reports whether this batch has queued the step's job.
func (s Step) isNew() bool { return s.Standing != client.Answered && s.Standing != client.Repeated }

func (t *Tally) addUsage(s Step) {
	t.Used = t.Used.Plus(s.Outcome.Usage)
	if s.isNew() {
		t.Spent = t.Spent.Plus(s.Outcome.Usage)
	}
}

// Fallbacks counts those of all tasks.
func (t *Tally) Fallbacks() int {
	n := t.Statuses[repair.Fallback]
	for _, next := range t.Next {
		n += next.Fallbacks()
	}
	return n
}

var statuses = []repair.Status{
	repair.FirstTry, repair.Rescued, repair.Repaired, wire.StatusApproved, wire.StatusDiscarded, repair.Fallback,
}

// Outcomes lists the rows by status, as in "7 first_try, 1 fallback".
func (t *Tally) Outcomes() string {
	var parts []string
	for _, status := range statuses {
		if n := t.Statuses[status]; n > 0 {
			parts = append(parts, fmt.Sprint(n, " ", status))
		}
	}
	if t.Bad > 0 {
		parts = append(parts, fmt.Sprint(t.Bad, " bad"))
	}
	return strings.Join(parts, ", ")
}
