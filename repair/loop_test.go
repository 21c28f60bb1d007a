package repair_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/emend/emend/budget"
	"github.com/emend/emend/repair"
	"github.com/emend/emend/repair/check"
	"github.com/emend/emend/repair/pace"
	"github.com/emend/emend/repair/repairtest"
)

const countSchema = `{"type":"object","required":["n"],"properties":{"n":{"type":"integer","minimum":0},"day":{"type":"string","format":"date"}}}`

type turn = repairtest.Turn

func says(texts ...string) *repairtest.Model {
	var turns []turn
	for _, text := range texts {
		turns = append(turns, turn{Text: text})
	}
	return repairtest.Script(turns...)
}

func newTask(t testing.TB, schema string, models ...repair.Model) *repair.Task {
	t.Helper()
	compiled, err := check.CompileSchema([]byte(schema))
	if err != nil {
		t.Fatal(err)
	}
	task := &repair.Task{Name: "count", Instructions: "Count the sheep.", Output: check.JSON(compiled)}
	for _, m := range models {
		task.Steps = append(task.Steps, repair.Step{Model: m})
	}
	return task
}

func paced(m repair.Model) repair.Model {
	return pace.NewFleet(pace.FleetConfig{}).Model(pace.Endpoint{Model: m, Key: "test"})
}

var sheep = repair.Input{Text: "Seven sheep stand in the field."}

func run(t testing.TB, task *repair.Task, job repair.Job) repair.Outcome {
	t.Helper()
	if job.Input.Text == "" {
		job.Input = sheep
	}
	out, err := repair.Run(t.Context(), task, job)
	if err != nil {
		t.Fatal(err)
	}
	return out
}

func summary(out repair.Outcome) string {
	return strings.TrimSpace(fmt.Sprintf("%s %d %s%s", out.Status, out.Attempts, out.Reason, out.Value))
}

func expect(t testing.TB, out repair.Outcome, want string) {
	t.Helper()
	if got := summary(out); got != want {
		t.Fatalf("got %q (%s %v), want %q", got, out.Detail, out.Problems, want)
	}
}

func contains(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is not in:\n%s", part, text)
		}
	}
}

func TestOutcomes(t *testing.T) {
	tests := []struct {
		name  string
		turns []turn
		want  string
	}{
		{"keeps numbers exact", []turn{{Text: `{"n": 9007199254740993}`}}, `first_try 1 {"n":9007199254740993}`},
		{"mends a fence without a call", []turn{{Text: "```json\n{\"n\": 7}\n```"}}, `rescued 1 {"n":7}`},
		{"asks again", []turn{{Text: `{"n":-7}`}, {Text: `{"n":7}`}}, `repaired 2 {"n":7}`},
		{"asserts formats", []turn{{Text: `{"n":7,"day":"2031-02-30"}`}}, `fallback 3 attempts`},
		{"never accepts a cut reply, even a whole value", []turn{{Text: `{"n":7}`, Cut: true}}, `fallback 3 attempts`},
		{"counts an empty reply", []turn{{Text: " "}, {Text: `{"n":7}`}}, `repaired 2 {"n":7}`},
		{"does not count a refusal", []turn{{Refusal: "No."}}, `fallback 0 refused`},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			expect(t, run(t, newTask(t, countSchema, repairtest.Script(tt.turns...)), repair.Job{}), tt.want)
		})
	}
}

func TestFallbackKeepsWhatAReviewerNeeds(t *testing.T) {
	task := newTask(t, countSchema, says(`{"n":-1,"day":"x"}`, `{"n":-2}`, `no idea`))
	task.Fallback = json.RawMessage(`{"n":0}`)
	out := run(t, task, repair.Job{})
	expect(t, out, `fallback 3 attempts{"n":0}`)
	if string(out.Candidate) != `{"n":-2}` || len(out.Problems) != 1 || out.Problems[0].Path != "/n" || out.History[2].Reply != "no idea" {
		t.Errorf("candidate %s, problems %v, history %+v", out.Candidate, out.Problems, out.History)
	}
}

func TestAllChecksReportInOneRound(t *testing.T) {
	model := says(`{"n":-1}`, `{"n":7}`)
	task := newTask(t, countSchema, model)
	task.Checks = []repair.Check{repair.CheckFunc(func(_ context.Context, s *repair.Subject) ([]repair.Problem, error) {
		if string(s.Output.JSON) != `{"n":7}` {
			return []repair.Problem{{Message: "count again"}}, nil
		}
		return nil, nil
	})}
	expect(t, run(t, task, repair.Job{}), `repaired 2 {"n":7}`)
	contains(t, model.Calls()[1].Text(), "/n: ", "count again")
}

func TestACheckThatIsDownCostsNothing(t *testing.T) {
	model, down := says(`{"n":7}`), errors.New("down")
	task := newTask(t, countSchema, model)
	task.Checks = []repair.Check{repair.CheckFunc(func(context.Context, *repair.Subject) ([]repair.Problem, error) { return nil, down })}
	job := repair.Job{Input: sheep, State: new(repair.State)}
	if _, err := repair.Run(t.Context(), task, job); !errors.Is(err, repair.ErrCheck) {
		t.Fatalf("got %v, want ErrCheck", err)
	}
	down = nil
	expect(t, run(t, task, job), `first_try 1 {"n":7}`)
	if n := len(model.Calls()); n != 1 {
		t.Errorf("%d calls, want the first reply kept", n)
	}
}

func TestASavedStateGoesOnWhereItStopped(t *testing.T) {
	model := says(`{"n":-1}`, `{"n":-2}`)
	task := newTask(t, countSchema, model)
	job := repair.Job{Input: sheep, State: new(repair.State)}
	first := nextCall(t, task, job)
	job.State.Send(first.ID)
	reply, err := repair.Send(t.Context(), first.Model, first.Request)
	job.State.Receive(first.ID, reply, err)
	job.State.Send(nextCall(t, task, job).ID)

	state := reloaded(t, job.State)
	inFlight := state.InFlight
	out := run(t, task, repair.Job{State: &state})
	expect(t, out, "fallback 3 attempts")
	contains(t, model.Calls()[1].Text(), `{"n":-1}`)
	if len(model.Calls()) != 3 || inFlight == 0 || out.Usage.UnconfirmedTokens != inFlight {
		t.Errorf("%d calls, %d unconfirmed tokens; want 3 and %d", len(model.Calls()), out.Usage.UnconfirmedTokens, inFlight)
	}
}

func TestLadder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fast, strong := says(`{"n":-1}`), says(`{"n":7}`)
		fast.Name, strong.Name = "fast", "strong"
		task := newTask(t, countSchema, fast, strong)
		task.Steps[1].Instructions, task.Steps[1].Temperature, task.Steps[1].Delay = "Count twice.", new(0.3), time.Hour
		began := time.Now()
		out := run(t, task, repair.Job{})
		expect(t, out, `repaired 2 {"n":7}`)
		call := strong.Calls()[0]
		contains(t, call.Text(), "Count twice.")
		if *call.Temperature != 0.3 || time.Since(began) != time.Hour || out.History[0].Model != "fast" || out.History[1].Model != "strong" {
			t.Errorf("temperature %v after %v, history %+v", *call.Temperature, time.Since(began), out.History)
		}
	})
}

// narrow is a model whose context holds a request only under a low cap.
type narrow struct {
	repair.Model
	fits, hint int64
}

func (m narrow) Complete(ctx context.Context, req *repair.Request) (repair.Reply, error) {
	if req.MaxOutput > m.fits {
		return repair.Reply{}, &repair.CallError{Fault: repair.TooLarge, Cause: "context", FitOutput: m.hint}
	}
	return m.Model.Complete(ctx, req)
}

func TestAJobsOwnFailureTriesALowerCapThenTheNextModel(t *testing.T) {
	good, refusing := says(`{"n":7}`), repairtest.Script(turn{Refusal: "No."})
	other := says(`{"n":8}`)
	other.Name = "other"
	for want, models := range map[string][]repair.Model{
		`first_try 1 {"n":7}`:  {narrow{good, 600, 0}},
		`first_try 1 {"n":7} `: {narrow{good, 90, 90}},
		`first_try 1 {"n":8}`:  {narrow{good, 0, -1}, narrow{good, 0, -1}, other},
		`first_try 1 {"n":8} `: {refusing, other},
		`fallback 0 too_large`: {narrow{good, 0, 0}},
	} {
		expect(t, run(t, newTask(t, countSchema, models...), repair.Job{}), strings.TrimSpace(want))
	}
}

func TestAbstainingAndFlaggingGoToReview(t *testing.T) {
	task := newTask(t, countSchema, says("```json\n{\"not_applicable\": \"a recipe\"}\n```"))
	task.Abstain = "about sheep"
	out := run(t, task, repair.Job{})
	expect(t, out, "fallback 1 flagged")
	contains(t, out.Detail, "a recipe")

	task = newTask(t, countSchema, says(`{"n":7}`))
	task.Flag = func(context.Context, *repair.Subject) string { return "audit" }
	if out = run(t, task, repair.Job{}); summary(out) != "fallback 1 flagged" || string(out.Candidate) != `{"n":7}` {
		t.Errorf("got %s with candidate %s", summary(out), out.Candidate)
	}
}

func TestWaitingUsesNeitherAttemptsNorWorkingTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limited := turn{Status: 429, Header: map[string][]string{"Retry-After": {"20"}}}
		model := repairtest.Script(limited, limited, turn{Status: 503, Delay: 900 * time.Millisecond}, turn{Text: `{"n":7}`, Delay: 900 * time.Millisecond})
		out := run(t, newTask(t, countSchema, paced(model)), repair.Job{Budget: budget.Limits{Attempts: 1, Timeout: time.Second}})
		expect(t, out, `first_try 1 {"n":7}`)
		if out.RateLimited != 2 || out.Usage.UnconfirmedTokens != 0 {
			t.Errorf("%d 429s and %d unconfirmed tokens, want 2 and 0", out.RateLimited, out.Usage.UnconfirmedTokens)
		}
	})
}

func TestAnUnpacedOutageIsAnErrorAndNoOutcome(t *testing.T) {
	_, err := repair.Run(t.Context(), newTask(t, countSchema, repairtest.Script(turn{Status: 503})), repair.Job{Input: sheep})
	if e, ok := errors.AsType[*repair.CallError](err); !ok || e.Fault != repair.Down {
		t.Errorf("got %v", err)
	}
}
