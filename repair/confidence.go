package repair

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/emend/emend/internal/jsonvalue"
	"github.com/emend/emend/internal/schemawalk"
	"github.com/emend/emend/repair/confidence"
)

// CheckConfidence is the [Problem.Check] of a field that is too unsure.
const CheckConfidence = "confidence"

// Confidence says how a task scores its valid values, and which of them are sure enough to publish.
type Confidence struct {
	// Votes is the most readings of an input that are compared, the value's own among them. Zero means one.
	// Only a model that gives no log probabilities is asked for more.
	Votes int

	// Min is the lowest score that is published. A value below it goes to the
	// ladder's next model, and after the last one to review. Above 1, every value does.
	Min float64

	// MaxWrong is the share of wrong values that a calibration promises Min stays under. Zero means no promise.
	MaxWrong float64

	// KeepUnsure leaves the replies and values that were passed over in the history of a result too.
	KeepUnsure bool
}

// Score is how sure emend is of a value, from 0 to 1. It ranks values; it is no probability.
type Score struct {
	// Confidence is that of the whole value. It is nil unless the task has [Task.Confidence].
	Confidence *float64 `json:"confidence,omitzero"`

	// FieldConfidence is that of each part of an object or a list, by JSON Pointer.
	FieldConfidence map[string]float64 `json:"field_confidence,omitempty"`
}

// Scoring is the part of a job's state that only confidence needs.
type Scoring struct {
	// Doubts are those of the newest reply, until it is judged.
	Doubts *confidence.Doubts `json:"doubts,omitzero"`

	// Likelihood is that of [State.Last].
	Likelihood confidence.Likelihood `json:"likelihood,omitempty"`

	// RunnersUp are the neighbors' labels that the model nearly gave in its place, with their probabilities.
	RunnersUp map[string]float64 `json:"runners_up,omitempty"`

	// Votes are the further readings of the present model.
	Votes []Attempt `json:"votes,omitempty"`

	// EarlierHistory and EarlierVotes are the replies of the models whose values were too unsure.
	// A job that escalates starts its history anew, so that the next model is shown nothing of them.
	EarlierHistory []Attempt `json:"earlier_history,omitempty"`
	EarlierVotes   []Attempt `json:"earlier_votes,omitempty"`
}

// earlierRepairs counts the attempts that the earlier models took after their first.
func (s *Scoring) earlierRepairs() int {
	n := 0
	for _, a := range s.EarlierHistory {
		if a.Confidence == nil {
			n++
		}
	}
	return n
}

// noteLikelihood keeps [Scoring.Likelihood] current as the value of attempt i takes the place of [State.Last].
func (r *run) noteLikelihood(i int, value Value, patched bool) {
	if r.task.Confidence == nil {
		return
	}
	var own confidence.Likelihood
	r.Scoring.RunnersUp = nil
	switch reply := r.History[i].Reply; {
	case i < len(r.History)-1: // the doubts are of another reply
	case patched:
		own = r.Scoring.Doubts.OfPatch(reply)
	default:
		own = r.Scoring.Doubts.Of(value.JSON, reply)
		r.Scoring.RunnersUp = r.runnersUp(reply, value)
	}
	if r.Last != nil {
		own = r.Scoring.Likelihood.Repaired(parseValue(r.Last.JSON).Data, value.Data, own)
	}
	r.Scoring.Likelihood = own
}

// parseValue reads a value that has been read before.
func parseValue(value []byte) Value {
	compact, data, _ := jsonvalue.Parse(string(value))
	return Value{JSON: compact, Data: data}
}

// hasValidValue reports whether the newest reply has been judged and passed, so that only its score is open.
func (s *State) hasValidValue() bool {
	judged := len(s.History) == s.Spent.Attempts
	return judged && s.Last != nil && s.Last.Attempt == len(s.History)-1 && len(s.Last.Problems) == 0
}

// weigh scores the job's valid value. It returns the outcome if that is sure, and
// nothing once a vote is pending or the job has gone to its next model.
func (r *run) weigh(ctx context.Context) (*Outcome, error) {
	voteFailed := r.Failed != nil
	r.Failed = nil
	p := r.newPoll()
	leader, err := p.leader(ctx)
	if err != nil {
		return nil, err
	}
	if !voteFailed && p.needsVote(leader) && r.planVote() {
		return nil, nil
	}

	attempt := &r.History[len(r.History)-1]
	runnerUp, err := p.betterRunnerUp(ctx, leader)
	if err != nil {
		return nil, err
	}
	if runnerUp != nil {
		leader = runnerUp
		attempt.Fixes = append(attempt.Fixes, Fix{Kind: FixRunnerUp, Declared: true})
	}

	whole, fields := p.score(leader, 0)
	attempt.Confidence = &whole
	r.Best = &Candidate{
		Attempt: len(r.History) - 1, JSON: leader.Value.JSON, Evidence: leader.Evidence,
		Score: Score{Confidence: &whole, FieldConfidence: fields},
	}
	if whole >= r.task.Confidence.Min {
		return r.acceptUnlessFlagged(ctx, leader.Verdict)
	}
	attempt.Value = leader.Value.JSON
	if !r.escalate(r.stepOf(r.Spent.Attempts - 1)) {
		return nil, &ending{ReasonUnsure, p.shortfall()}
	}
	r.startAnew()
	return nil, nil
}

// startAnew sets aside what the job has from a model, but for its value as the best so far.
func (r *run) startAnew() {
	r.Scoring = Scoring{
		EarlierHistory: slices.Concat(r.Scoring.EarlierHistory, r.History),
		EarlierVotes:   slices.Concat(r.Scoring.EarlierVotes, r.Scoring.Votes),
	}
	r.History = nil
	r.Last = nil
	r.Spent.Attempts = 0
	r.limitAttempts()
}

// limitAttempts leaves the present model the attempts that earlier ones have not used for repairs.
// The first call of an escalation is no attempt.
func (r *run) limitAttempts() {
	if repairs := r.Scoring.earlierRepairs(); repairs > 0 {
		r.limits.Attempts = max(r.job.Budget.Attempts-repairs, 1)
	}
}

// signals returns what is known of the job whatever its readings are.
func (r *run) signals() confidence.Signals {
	s := confidence.Signals{Input: documentText(r.job.Input), IsChoice: r.task.choices()}
	for _, n := range r.Neighbors {
		reviewed := confidence.Neighbor{Value: parseValue(n.Value).Data, Similarity: n.Similarity, Weight: n.Weight}
		s.Neighbors = append(s.Neighbors, reviewed)
	}
	for _, a := range r.History {
		for _, p := range a.Problems {
			if p.Check != CheckSyntax {
				s.Repaired = append(s.Repaired, p.Path)
			}
		}
	}
	return s
}

// choices returns a test for the fields that have one of a fixed set of values. It is not safe for concurrent use.
func (t *Task) choices() func(pointer string) bool {
	if _, isLabels := t.Output.(Choice); isLabels {
		return func(string) bool { return true }
	}
	var root *schemawalk.Place
	return func(pointer string) bool {
		if root == nil {
			root = new(schemawalk.Root(parseValue(t.Output.Schema()).Data))
		}
		place := *root
		for _, token := range jsonvalue.Tokens(pointer) {
			place = place.Step(token)
		}
		return len(place.Values("enum")) > 0 || slices.Contains(place.Types(), "boolean")
	}
}

// hasUnsureValue reports whether the job's best value passed every check and scored too low.
func (r *run) hasUnsureValue() bool {
	scored := r.task.Confidence != nil && r.Best != nil && r.Best.Confidence != nil
	return scored && *r.Best.Confidence < r.task.Confidence.Min
}

// giveUpUnsure ends a job whose best value is unsure. The reason and the detail say why it got no further.
func (r *run) giveUpUnsure(reason Reason, detail string) Outcome {
	threshold := r.task.Confidence.Min
	below := func(score float64) string { return fmt.Sprintf("the confidence is %v, below %v", score, threshold) }
	summary := below(*r.Best.Confidence)
	switch {
	case reason == ReasonAttempts:
		summary += "; the next model gave no valid reply within the attempt limit"
	case reason != ReasonUnsure:
		summary += "; the next model gave no value: " + detail
	case detail != "":
		summary += "; " + detail
	}
	out := r.GiveUp(r.task, ReasonUnsure, summary)

	// An object or a list is named only if none of its parts is.
	var problems []Problem
	explained := map[string]bool{}
	fields := r.Best.FieldConfidence
	for _, path := range slices.Backward(slices.Sorted(maps.Keys(fields))) {
		if fields[path] >= threshold {
			continue
		}
		explained[string(jsontext.Pointer(path).Parent())] = true
		if !explained[path] {
			problems = append(problems, Problem{Path: path, Message: below(fields[path]), Check: CheckConfidence})
		}
	}
	if len(problems) == 0 {
		problems = []Problem{{Message: summary, Check: CheckConfidence}}
	}
	out.Problems = tidy(problems)
	return out
}
