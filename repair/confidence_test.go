package repair_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/emend/emend/budget"
	"github.com/emend/emend/repair"
	"github.com/emend/emend/repair/check"
	"github.com/emend/emend/repair/repairtest"
)

const flockSchema = `{"type":"object","required":["n"],"properties":{
	"n":{"type":"integer","minimum":0},"farm":{"type":"string"},"breed":{"enum":["merino","suffolk"]},"tags":{"type":"array"}}}`

type scores = map[string]float64

func scoredTask(t *testing.T, c repair.Confidence, models ...repair.Model) *repair.Task {
	task := newTask(t, flockSchema, models...)
	task.Confidence = &c
	return task
}

func modelNamed(name string, turns ...turn) *repairtest.Model {
	m := repairtest.Script(turns...)
	m.Name = name
	return m
}

func expectScore(t *testing.T, out repair.Outcome, whole float64, fields scores) {
	t.Helper()
	if out.Confidence == nil {
		t.Fatalf("no confidence in %+v", out)
	}
	if *out.Confidence != whole || fields != nil && !maps.Equal(out.FieldConfidence, fields) {
		t.Errorf("got %v %v, want %v %v", *out.Confidence, out.FieldConfidence, whole, fields)
	}
}

func TestLogProbabilitiesScoreAValueAtNoExtraCall(t *testing.T) {
	model := repairtest.Script(repairtest.Doubting("```json\n{'farm': 'Hill', 'n': '7'}\n```", scores{"Hill": 0.6, "json": 0.1}))
	out := run(t, scoredTask(t, repair.Confidence{Votes: 3}, model), repair.Job{})
	expect(t, out, `rescued 1 {"farm":"Hill","n":7}`)
	expectScore(t, out, 0.6, scores{"/farm": 0.6, "/n": 1})
	if len(model.Calls()) != 1 {
		t.Errorf("%d calls", len(model.Calls()))
	}
}

func TestATaskWithoutConfidencePaysNothingForIt(t *testing.T) {
	model := repairtest.Script(repairtest.Doubting(`{"n":7}`, nil))
	var state repair.State
	out := run(t, newTask(t, flockSchema, model), repair.Job{State: &state})
	stored, _ := json.Marshal([]any{out, state})
	for _, key := range []string{"confidence", "scoring", "votes", "escalated"} {
		if model.Calls()[0].LogProbs || strings.Contains(string(stored), key) {
			t.Errorf("%s: %s", key, stored)
		}
	}
}

func TestAMissingSignalIsNotSure(t *testing.T) {
	out := run(t, scoredTask(t, repair.Confidence{Min: 0.1}, says(`{"n":7}`)), repair.Job{})
	expect(t, out, "fallback 1 unsure")
	expectScore(t, out, 0, scores{"/n": 0})
	contains(t, out.Detail, "no log probabilities", "confidence.votes")
}

func TestARepairKeepsTheDoubtOfWhatItCopies(t *testing.T) {
	first := repairtest.Doubting(`{"farm":"Hill","n":-7}`, scores{"Hill": 0.6, "7": 0.1})
	for patch, reply := range map[repair.Patch]string{repair.PatchAlways: `{"/n":8}`, repair.PatchNever: `{"farm":"Hill","n":8}`} {
		task := scoredTask(t, repair.Confidence{}, repairtest.Script(first, repairtest.Doubting(reply, scores{"8": 0.8})))
		task.Patch = patch
		out := run(t, task, repair.Job{})
		expect(t, out, `repaired 2 {"farm":"Hill","n":8}`)
		expectScore(t, out, 0.6, scores{"/farm": 0.6, "/n": 0.76})
	}
}

func TestVotesStopOnceTheyCanChangeNothing(t *testing.T) {
	const a, b, c, invalid = `{"n":1}`, `{"n":2}`, `{"n":3}`, `{"n":-1}`
	tests := []struct {
		name    string
		votes   int
		min     float64
		replies []string
		want    string
		score   float64
	}{
		{"all agree", 3, 0.9, []string{a, `{ "n": 1.0 }`, a}, "first_try 1 " + a, 1},
		{"a majority is enough", 5, 0.6, []string{a, a, a}, "first_try 1 " + a, 0.6},
		{"one dissent is too many", 5, 0.9, []string{a, b}, "fallback 1 unsure", 0.2},
		{"the majority's value wins", 3, 0.6, []string{a, b, b}, "first_try 1 " + b, 0.6667},
		{"but not an invalid one", 3, 0.6, []string{a, invalid, invalid}, "fallback 1 unsure", 0.3333},
		{"no value is dissent", 3, 0.9, []string{a, "no idea"}, "fallback 1 unsure", 0.3333},
		{"all differ", 3, 0.6, []string{a, b, c}, "fallback 1 unsure", 0.3333},
		{"no threshold wants the whole score", 4, 0, []string{a, a, a, b}, "first_try 1 " + a, 0.75},
		{"a shorter list", 2, 0.9, []string{`{"n":1,"tags":[1]}`, `{"n":1,"tags":[1,2]}`}, "fallback 1 unsure", 0.5},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			model := says(tt.replies...)
			task := scoredTask(t, repair.Confidence{Votes: tt.votes, Min: tt.min}, model)
			out := run(t, task, repair.Job{Budget: budget.Limits{Attempts: 1}})
			expect(t, out, tt.want)
			expectScore(t, out, tt.score, nil)
			calls := model.Calls()
			if len(calls) != len(tt.replies) || len(out.Votes) != len(calls)-1 {
				t.Fatalf("%d calls and %d votes, want %d calls", len(calls), len(out.Votes), len(tt.replies))
			}
			for i := 1; i < len(calls); i++ {
				if calls[i].Text() != calls[0].Text() || *calls[i].Temperature <= *calls[i-1].Temperature {
					t.Errorf("call %d is no free reading: %+v", i, calls[i])
				}
			}
		})
	}
}

func TestAFailedVoteCountsAgainstTheValue(t *testing.T) {
	model := repairtest.Script(turn{Text: `{"n":1}`}, turn{Text: `{"n":1}`}, turn{Refusal: "No."})
	out := run(t, scoredTask(t, repair.Confidence{Votes: 4}, model), repair.Job{})
	expect(t, out, `first_try 1 {"n":1}`)
	expectScore(t, out, 0.5, nil)
}

func TestAnUnsureValueGoesToTheNextModelAndThenToReview(t *testing.T) {
	unsure := repairtest.Doubting(`{"n":1,"farm":"Hill"}`, scores{"Hill": 0.4})
	tests := []struct {
		name      string
		strong    []turn
		want      string
		candidate string
		score     float64
	}{
		{"sure, and free to leave out a guess", []turn{repairtest.Doubting(`{"n":2}`, nil)}, `first_try 1 {"n":2}`, "", 1},
		{"repaired", []turn{{Text: "?"}, repairtest.Doubting(`{"n":2}`, nil)}, `repaired 2 {"n":2}`, "", 1},
		{"unsure too", []turn{repairtest.Doubting(`{"n":2}`, scores{"2": 0.7})}, "fallback 1 unsure", `{"n":2}`, 0.7},
		{"never valid", []turn{{Text: `{"n":-2}`}}, "fallback 2 unsure", unsure.Text, 0.4},
		{"refuses", []turn{{Refusal: "No."}}, "fallback 1 unsure", unsure.Text, 0.4},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			cheap, strong := modelNamed("cheap", unsure), modelNamed("strong", tt.strong...)
			task := scoredTask(t, repair.Confidence{Min: 0.9}, cheap, cheap, strong)
			out := run(t, task, repair.Job{Budget: budget.Limits{Attempts: 2}})
			expect(t, out, tt.want)
			expectScore(t, out, tt.score, nil)
			if !out.Escalated || string(out.Candidate) != tt.candidate || *out.History[0].Confidence != 0.4 {
				t.Errorf("got %+v", out)
			}
			if len(cheap.Calls()) != 1 || strong.Calls()[0].Text() != cheap.Calls()[0].Text() {
				t.Errorf("the next model was not asked afresh: %s", strong.Calls()[0].Text())
			}
			if tt.candidate != "" && (len(out.Problems) != 1 || out.Problems[0].Path == "") {
				t.Errorf("problems %+v, want the unsure field", out.Problems)
			}
		})
	}
}

func TestReviewedJobsRaiseAndLowerAScore(t *testing.T) {
	scoreWith := func(task *repair.Task, values ...string) repair.Outcome {
		state := new(repair.State)
		for _, value := range values {
			state.Neighbors = append(state.Neighbors, repair.Neighbor{Value: json.RawMessage(value), Similarity: 0.8})
		}
		return run(t, task, repair.Job{Input: repair.Input{Text: "Hill Top Farm has 7, and Low Farm none."}, State: state})
	}
	reply := repairtest.Doubting(`{"n":7,"farm":"Low Farm","breed":"merino"}`, scores{"7": 0.7, "Low": 0.7, "merino": 0.7})
	task := scoredTask(t, repair.Confidence{}, repairtest.Script(reply))
	agreed := scoreWith(task, `{"n":9,"farm":"Low Farm","breed":"merino"}`).FieldConfidence
	differed := scoreWith(task, `{"n":9,"farm":"Hill Top Farm","breed":"suffolk"}`).FieldConfidence
	for _, field := range []string{"/farm", "/breed"} {
		if agreed[field] < 0.8 || differed[field] > 0.2 || agreed["/n"] != 0.7 {
			t.Errorf("%s: agreed %v, differed %v", field, agreed, differed)
		}
	}
	expectScore(t, scoreWith(task, `{"n":9,"farm":"Elsewhere Farm","breed":"merino"}`), 0.7, nil)

	labels := scoredTask(t, repair.Confidence{}, says(`{"label":"sheep"}`))
	labels.Output, _ = check.Labels([]string{"sheep", "goats"}, nil)
	all := *scoreWith(labels, `"sheep"`, `"sheep"`).Confidence
	half := *scoreWith(labels, `"sheep"`, `"goats"`).Confidence
	if all < 0.9 || all == 1 || half > 0.5 || half < 0.4 {
		t.Errorf("with no other signal: %v when all agree, %v when half do", all, half)
	}
}

// Each step is taken from a state that has been through JSON, as after a crash.
func TestVotesAndEscalationKeepToTheBudgetAndAreNeverPaidTwice(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for seed := range uint64(300) {
		c := repair.Confidence{Votes: 1 + random.IntN(5), Min: random.Float64()}
		limits := budget.Limits{Attempts: 1 + random.IntN(3), Tokens: 300 + random.Int64N(1500)}
		drive := func(c repair.Confidence, limits budget.Limits, crashes bool) (repair.Outcome, int) {
			replies := rand.New(rand.NewPCG(seed, 5))
			task := scoredTask(t, c, modelNamed("cheap"), modelNamed("strong"))
			job := repair.Job{Input: sheep, Budget: limits, State: new(repair.State)}
			for made := 0; ; made++ {
				if crashes {
					job.State = new(reloaded(t, job.State))
					job.State.Recover()
				}
				calls, out, err := task.Next(t.Context(), job)
				if err != nil {
					t.Fatal(err)
				}
				if out != nil {
					return *out, made
				}
				text := fmt.Sprintf(`{"n":%d}`, min(replies.IntN(6)-1, 1))
				reply := repair.Reply{Text: text, Usage: budget.Usage{InputTokens: 100, OutputTokens: 10}}
				if seed%2 == 0 && calls[0].Request.LogProbs {
					reply.Tokens = repairtest.Doubting(text, scores{"1": 0.8, "0": 0.3}).Tokens
				}
				job.State.Send(calls[0].ID)
				job.State.Receive(calls[0].ID, reply, nil)
			}
		}
		out, calls := drive(c, limits, false)
		resumed, _ := drive(c, limits, true)
		want, _ := json.Marshal(out)
		if got, _ := json.Marshal(resumed); string(got) != string(want) {
			t.Fatalf("seed %d: resumed as\n%s\nwant\n%s", seed, got, want)
		}
		accounted := out.Usage.Tokens() == int64(110*calls) && len(out.History)+len(out.Votes) == calls
		if !accounted || out.Usage.Tokens() > limits.Tokens || out.Attempts > limits.Attempts {
			t.Fatalf("seed %d: %d calls under %+v: %s", seed, calls, limits, want)
		}
		if out.Status != repair.Fallback && *out.Confidence < c.Min {
			t.Fatalf("seed %d: published below %v: %s", seed, c.Min, want)
		}
	}
}

func TestAVoteThatDoesNotFitLeavesTheExamplesAlone(t *testing.T) {
	model := repairtest.Script(turn{Text: `{"n":7}`, Input: 1980, Output: 10})
	example := repair.Neighbor{ID: "flock", Input: "Nine sheep.", Value: json.RawMessage(`{"n":9}`), Shown: true}
	task := scoredTask(t, repair.Confidence{Votes: 2, Min: 0.9}, model)
	job := repair.Job{Budget: budget.Limits{Tokens: 2000}, State: &repair.State{Neighbors: []repair.Neighbor{example}}}
	out := run(t, task, job)
	expect(t, out, "fallback 1 unsure")
	contains(t, out.Detail, "1 of 2 readings")
	if len(out.Examples) != 1 || len(model.Calls()) != 1 {
		t.Errorf("examples %v after %d calls", out.Examples, len(model.Calls()))
	}
}
