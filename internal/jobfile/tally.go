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
	Spent, Used budget.Usage
}

// Add counts a row.
func (t *Tally) Add(row *Row) {
	if t.Rows == 0 {
		t.Standings = map[client.Standing]int{}
		t.Statuses = map[repair.Status]int{}
	}
	t.Rows++
	if row.Err != nil {
		t.Bad++
		return
	}
	t.Standings[row.Standing]++
	o := row.Outcome
	if o == nil {
		return
	}
	t.Statuses[o.Status]++
	t.Used = t.Used.Plus(o.Usage)
	if row.Standing != client.Answered && row.Standing != client.Repeated {
		t.Spent = t.Spent.Plus(o.Usage)
		if o.Reused != "" {
			t.Reused++
		}
	}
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
