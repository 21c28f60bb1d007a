package repair

import (
	"fmt"
	"slices"
	"strings"

	"github.com/emend/emend/internal/jsonvalue"
)

// NotInInput joins the two parts of a grounding problem's message: the value, and what it must be instead.
const NotInInput = " does not occur in the input; "

// asksAfresh reports whether the repair of attempt i leaves that reply out. A model that is shown a bad reply tends
// to write it again, and most of all a value that it has reworded where it should have copied.
func (r *run) asksAfresh(i int) bool {
	isOther := func(p Problem) bool { return p.Check != CheckGrounded }
	onlyGrounding := !slices.ContainsFunc(r.History[i].Problems, isOther)
	isAuto := r.task.Feedback == "" || r.task.Feedback == FeedbackAuto
	return isAuto && onlyGrounding || r.isRepeat(i)
}

// isRepeat reports whether attempt i makes the mistakes of an earlier one.
func (r *run) isRepeat(i int) bool {
	a := r.History[i]
	for j, earlier := range r.History[:i] {
		if slices.Equal(a.Problems, earlier.Problems) && r.sameFault(j, i) {
			return true
		}
	}
	return false
}

// sameFault reports whether two attempts with equal problems are wrong in the same way. A rule's message need not
// quote what it objects to, so for such problems the values must be equal too, if both replies have one.
func (r *run) sameFault(i, j int) bool {
	a, b := r.History[i], r.History[j]
	quotesValues := !slices.ContainsFunc(a.Problems, func(p Problem) bool { return !p.isLocal() })
	if quotesValues || a.Reply == b.Reply || a.Cut || a.Patch || b.Patch {
		return true
	}
	return jsonvalue.Equal(r.task.read(a.Reply).Value.Data, r.task.read(b.Reply).Value.Data)
}

// askAfresh adds to the first request what the values must be. Each such request after the first is numbered, and
// so is new even to a model that takes no temperature.
func (r *run) askAfresh(req *Request) {
	last := len(r.History) - 1
	earlier := 0
	for i := range last {
		if r.asksAfresh(i) {
			earlier++
		}
	}
	note := "Take care:\n" + listProblems(r.requirements(last))
	if earlier > 0 {
		note += fmt.Sprintf("This is attempt %d.", last+2)
	}
	if r.isRepeat(last) {
		req.Temperature = warmer(req.Temperature, earlier)
	}
	req.addToLast(strings.TrimSpace(note))
}

// requirements says what attempt i had to be. What it was told afresh about other places is kept, or the mistakes
// that this has cured would come back.
func (r *run) requirements(i int) []Problem {
	var wanted []Problem
	for _, p := range r.History[i].Problems {
		wanted = append(wanted, p.withoutValue())
	}
	if i == 0 || !r.asksAfresh(i-1) {
		return wanted
	}
	for _, told := range r.requirements(i - 1) {
		samePlace := func(p Problem) bool { return p.Path == told.Path }
		if told.isLocal() && !slices.ContainsFunc(wanted, samePlace) {
			wanted = append(wanted, told)
		}
	}
	return wanted
}

// withoutValue keeps what a problem says the value must be, and drops what it was, which a model would copy.
func (p Problem) withoutValue() Problem {
	switch p.Check {
	case CheckSchema:
		p.Message, _, _ = strings.Cut(p.Message, ", got ")
	case CheckGrounded:
		if _, wanted, found := strings.Cut(p.Message, NotInInput); found {
			p.Message = wanted
		}
	}
	return p
}

// addToLast ends the last message with another paragraph. It leaves the messages of other requests alone.
func (r *Request) addToLast(text string) {
	r.Messages = slices.Clone(r.Messages)
	r.Messages[len(r.Messages)-1].Text += "\n\n" + text
}
