package repair

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/emend/emend/internal/jsonvalue"
)

// NotInInput joins the two parts of a grounding problem's message: the value, and what it must be instead.
const NotInInput = " does not occur in the input; "

// asksAfresh reports whether the repair of attempt i leaves that reply out. A model that is shown a bad reply tends
// to write it again, and most of all a value that it has reworded where it should have copied.
func (r *run) asksAfresh(i int) bool {
	isAuto := r.task.Feedback == "" || r.task.Feedback == FeedbackAuto
	return isAuto && onlyGrounding(r.History[i].Problems) || r.isRepeat(i)
}

func onlyGrounding(problems []Problem) bool {
	return !slices.ContainsFunc(problems, func(p Problem) bool { return p.Check != CheckGrounded })
}

// keepUnquestioned completes the reading of attempt i from the reply before it, if i was asked afresh because
// grounding alone had refused that reply. The model has not seen its values, and was told only of the wrong ones.
func (r *run) keepUnquestioned(i int, fresh Reading) Reading {
	base := r.Last
	follows := base != nil && base.Attempt == i-1 && !r.History[i].Patch && r.task.Feedback != FeedbackNone
	if !follows || fresh.Value.JSON == nil || !onlyGrounding(base.Problems) || !r.asksAfresh(i-1) {
		return fresh
	}
	before := parseValue(base.JSON).Data
	patch := slices.Concat(restoreGrounded(base, before, fresh), restoreRequired(base, before, fresh))
	if len(patch) == 0 {
		return fresh
	}
	kept := r.task.readPatched(fresh.Value.JSON, patch)
	if len(kept.Problems) > 0 {
		return fresh
	}
	kept.Fixes = fresh.Fixes
	return kept
}

// restoreGrounded puts back the values that grounding had found. Another in their place corrects
// nothing: it is a second guess, made under a note about other fields.
func restoreGrounded(base *Candidate, before any, fresh Reading) (patch jsonpatch.Patch) {
	for _, span := range base.Evidence {
		was, _ := jsonvalue.At(before, span.Path)
		is, exists := jsonvalue.At(fresh.Value.Data, span.Path)
		if exists && !jsonvalue.Equal(was, is) && !isInList(before, span.Path) {
			patch = append(patch, setting("replace", span.Path, was))
		}
	}
	return patch
}

// restoreRequired puts back the required keys that had no problem, and that fresh lacks.
// Where no schema is enforced, a model may answer only for the fields in the note.
func restoreRequired(base *Candidate, before any, fresh Reading) (patch jsonpatch.Patch) {
	for _, missing := range fresh.Problems {
		was, existed := jsonvalue.At(before, missing.Path)
		_, exists := jsonvalue.At(fresh.Value.Data, missing.Path)
		isWithin := func(p Problem) bool { return jsontext.Pointer(missing.Path).Contains(jsontext.Pointer(p.Path)) }
		wasSound := existed && !slices.ContainsFunc(base.Problems, isWithin)
		if wasSound && !exists && !isInList(before, missing.Path) {
			patch = append(patch, setting("add", missing.Path, was))
		}
	}
	return patch
}

func setting(op, path string, data any) jsonpatch.Operation {
	value, _ := json.Marshal(data) // it came from JSON
	return jsonpatch.Operation{"op": quote(op), "path": quote(path), "value": new(json.RawMessage(value))}
}

// isInList reports whether a path leads through a list, whose items another reply may have in another order.
func isInList(data any, path string) bool {
	for at := jsontext.Pointer(path); at != ""; at = at.Parent() {
		parent, _ := jsonvalue.At(data, string(at.Parent()))
		if _, isList := parent.([]any); isList {
			return true
		}
	}
	return false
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
