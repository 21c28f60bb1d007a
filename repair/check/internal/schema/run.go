package schema

import (
	"fmt"
	"time"

	"github.com/emend/emend/internal/jsonvalue"
	"github.com/emend/emend/repair"
	"github.com/emend/emend/repair/check/internal/ecma"
	"github.com/emend/emend/repair/check/internal/format"
)

// A run is the judging of one value. It first only decides, which stops at the
// first fault and words nothing; a value that fails is then explained.
type run struct {
	explaining bool
	faults     []fault
	firstFault int       // where the faults of the current branch of a union begin
	at         *location // of the current value, while explaining

	// visit tells the current value from all others; visits counts them.
	visit, visits int

	steps       int // that are left
	nested      int
	patternTime time.Duration

	// gaveUp is set once a limit is reached. It overrides every verdict, so that
	// "not" cannot turn a failure to judge into a pass.
	gaveUp *fault

	scope      *scope
	memo       map[memoKey]verdict
	remembered int
}

func validate(root *node, data any) []repair.Problem {
	size, err := weigh(data, 0)
	if err != nil {
		return problems([]fault{{text: err.Error()}})
	}
	steps := baseSteps + stepsPerValue*size
	r := &run{steps: steps}
	valid := r.apply(root, data, nil)
	if r.gaveUp != nil {
		return problems([]fault{*r.gaveUp})
	}
	if valid {
		return nil
	}
	r.explaining = true
	r.steps = steps
	r.apply(root, data, nil)
	if r.gaveUp != nil { // faults found on the way out are not real
		r.faults = []fault{{text: "does not match the schema, in a way too complex to explain"}}
	}
	return problems(r.faults)
}

// apply judges v by n.
func (r *run) apply(n *node, v any, seen evaluated) bool {
	if !r.spend(1 + len(n.rules)) {
		return false
	}
	if n.never {
		return r.expected(blameKind, "no value", v)
	}
	if n.kinds != 0 && !r.isOneOf(n.kinds, v) {
		return r.expected(blameKind, n.want, v)
	}
	r.nested++
	if r.nested > maxNested {
		r.giveUp("cannot be checked: the schema refers to itself without end")
	}
	outer := r.scope
	own := seen
	r.enter(n.anchors)
	if n.tracks {
		own = evaluated{}
	}
	valid := true
	for _, rule := range n.rules {
		valid = rule(r, v, own) && valid
		if r.settled(valid) {
			break
		}
	}
	if n.tracks {
		r.merge(seen, own)
	}
	r.scope = outer
	r.nested--
	return valid
}

// descend judges v, a member of the current value, by n.
func (r *run) descend(n *node, v any, m member) bool {
	at, visit := r.at, r.visit
	if r.explaining {
		r.at = at.child(m)
	}
	r.visits++
	r.visit = r.visits
	valid := r.apply(n, v, nil)
	r.at, r.visit = at, visit
	return valid
}

// quietly decides without recording faults.
func (r *run) quietly(decide func() bool) bool {
	explaining := r.explaining
	r.explaining = false
	valid := decide()
	r.explaining = explaining
	return valid
}

// settled reports whether going on can add nothing to a verdict so far.
func (r *run) settled(valid bool) bool {
	return !valid && (!r.explaining || r.gaveUp != nil || len(r.faults)-r.firstFault >= maxProblems)
}

// spend reports whether the run may go on after so many steps.
func (r *run) spend(steps int) bool {
	r.steps -= steps
	if r.steps < 0 {
		r.giveUp("too complex to check against the schema; give a smaller or less deeply nested value")
	}
	return r.gaveUp == nil
}

func (r *run) giveUp(text string) {
	if r.gaveUp == nil {
		r.gaveUp = &fault{text: text}
	}
}

func (r *run) matches(re *ecma.Regexp, s string) bool {
	if !r.spend(1) {
		return false
	}
	start := time.Since(epoch)
	matched, err := re.Match(s)
	if !r.spendTime(start) || err != nil {
		r.giveUp(fmt.Sprintf("checking %s against the pattern %s takes too long", jsonvalue.Brief(s), showPattern(re)))
	}
	return matched
}

// spendTime counts the time since start against what patterns and formats may take.
func (r *run) spendTime(start time.Duration) bool {
	r.patternTime += time.Since(epoch) - start
	return r.patternTime <= maxPatternTime
}

func (r *run) hasFormat(f format.Format, s string) bool {
	start := time.Since(epoch)
	valid := f.Valid(s)
	if !r.spendTime(start) {
		r.giveUp(fmt.Sprintf("checking the format of %s takes too long", jsonvalue.Brief(s)))
	}
	return valid
}

// epoch lets a match be timed by the monotonic clock alone, which is cheaper than [time.Now].
var epoch = time.Now()
