package review_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/review"
	"github.com/emend/emend/internal/review/reviewtest"
	"github.com/emend/emend/internal/store"
	"github.com/emend/emend/repair"
	checks "github.com/emend/emend/repair/check"
	"github.com/emend/emend/repair/task"
)

const order = `
name: order
schema:
  type: object
  required: [shop, total]
  properties: {shop: {type: string}, total: {type: number}, lines: {type: array, items: {type: number}}}
clean: [{trim: true}]
rules: [{assert: output.total > 0, message: the total must be above zero, path: /total}]
grounded: [/shop]
`

const (
	document = "Corner Shop, total 12.50"
	wrong    = `{"shop":"Corner Shop","total":0}`
	right    = `{"shop":"Corner Shop","total":12.50}`
)

func start(t *testing.T, tasks ...string) *reviewtest.Rig {
	t.Parallel()
	return reviewtest.Start(t, append(tasks, order)...)
}

func wantError(t testing.TB, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Fatalf("got the error %v, want one with %q", err, text)
	}
}

func TestApprovalIsAWholeResult(t *testing.T) {
	r := start(t)
	it := r.Fallback("order", "1", document, wrong)
	_, err := r.Desk.Approve(t.Context(), it, "desk-1", json.RawMessage(` {"shop": " Corner Shop ", "total": 12345678901234567890.10}`), "")
	r.Must(err)

	o := r.Outcome("order", "1")
	if want := `{"shop":"Corner Shop","total":12345678901234567890.10}`; o.Status != wire.StatusApproved || string(o.Value) != want {
		t.Errorf("got %s %s, want it approved as %s", o.Status, o.Value, want)
	}
	if d := o.Decision; d.By != "desk-1" || d.At.IsZero() || d.Action != "approve" || len(o.Evidence) != 1 {
		t.Errorf("decision %+v, evidence %v", d, o.Evidence)
	}
	if e := o.Earlier[0]; e.Reason != repair.ReasonAttempts || e.Attempts != it.Attempts || o.Attempts != it.Attempts || *o.Usage.USD != *it.Usage.USD {
		t.Errorf("the fallback's spend is not carried: %+v", o)
	}
	if o.Job.Document().Text != document || string(o.Meta) != `{"batch":7}` {
		t.Errorf("job %+v, meta %s", o.Job, o.Meta)
	}
	if n, err := r.Store.Outcomes.Count(t.Context(), "emend.review.>"); n != 0 || err != nil {
		t.Errorf("%d items are left: %v", n, err)
	}

	calls := len(r.Fast.Calls())
	r.Send("order", `{"id":"1","input":"`+document+`"}`)
	if r.Outcome("order", "1").Status != wire.StatusApproved || len(r.Fast.Calls()) != calls {
		t.Error("a repeat of the job was run")
	}

	var cases []review.Case
	r.Send("order", `{"id":"valid","input":`+right+`}`)
	r.Must(r.Desk.Export(t.Context(), "order", func(c review.Case) error { cases = append(cases, c); return nil }))
	if len(cases) != 1 || cases[0].ID != "1" || string(cases[0].Input) != `"`+document+`"` || string(cases[0].Truth) != string(o.Value) {
		t.Errorf("exported %v", cases)
	}
}

func TestApproveChecksTheValue(t *testing.T) {
	r := start(t)
	for i, tt := range []struct {
		name, value, reason string
		overruled           int
		refusal             string
	}{
		{"a rule needs a reason", wrong, "", 0, "above zero"},
		{"spaces are no reason", wrong, " \n", 0, "above zero"},
		{"a reason overrules a rule and grounding", `{"shop":"Kiosk","total":0}`, "a gift", 2, ""},
		{"a valid value overrules nothing", right, "looks fine", 0, ""},
		{"nothing overrules the schema", `{"shop":"Corner Shop"}`, "please", 0, "/total"},
		{"nothing is rescued", "```json\n" + right + "\n```", "please", 0, "fails the task's checks"},
		{"a number in quotes is not one", `{"shop":"Corner Shop","total":"1"}`, "please", 0, "/total"},
		{"a key is there once", `{"shop":"Corner Shop","total":1,"total":2}`, "please", 0, "duplicate"},
		{"a reason has a limit", wrong, strings.Repeat("x", 5000), 0, "at most"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			it := r.Fallback("order", fmt.Sprint(i), document, wrong)
			o, err := r.Desk.Approve(t.Context(), it, "desk-1", json.RawMessage(tt.value), tt.reason)
			if tt.refusal != "" {
				wantError(t, err, tt.refusal)
				r.Item("order", it.ID)
			} else if err != nil || len(o.Decision.Overruled) != tt.overruled || o.Decision.Reason != tt.reason {
				t.Errorf("got %+v, %v", o, err)
			}
		})
	}
}

func TestTheTaskComesFromConfigStoreOrJob(t *testing.T) {
	r := start(t)
	it := r.Fallback("order", "1", document, wrong)
	lenient, err := task.Parse("order.yaml", []byte(`{name: order, schema: {type: object}}`), task.Env{})
	r.Must(err)
	local := review.NewDesk(r.Store, review.Config{Tasks: func() ([]*task.Task, error) { return []*task.Task{lenient}, nil }})
	if v, err := local.Check(t.Context(), it, it.Candidate); err != nil || len(v.Problems) != 0 {
		t.Errorf("the config's task was not used: %v, %v", v.Problems, err)
	}
	r.Must(r.Store.State.Drop(t.Context(), store.DefinitionKey+"order"))
	_, err = r.Desk.Approve(t.Context(), it, "desk-1", json.RawMessage(right), "")
	wantError(t, err, "add its file")

	r.Send("inline", `{"id":"mood","input":"so-so","task":{"labels":["good","bad"],"aliases":{"fine":"good"}}}`)
	it = r.Item("inline", "mood")
	for _, value := range []string{`"so-so"`, `null`, `1`} {
		_, err = r.Desk.Approve(t.Context(), it, "desk-1", json.RawMessage(value), "please")
		wantError(t, err, "fails the task's checks")
	}
	if o, err := r.Desk.Approve(t.Context(), it, "desk-1", json.RawMessage(`"good"`), ""); err != nil || string(o.Value) != `"good"` {
		t.Errorf("got %+v, %v", o, err)
	}
}

func TestChecksWrittenInGoAreNeverLeftOut(t *testing.T) {
	r := start(t)
	it := r.Fallback("order", "1", document, wrong)
	file, err := task.Parse("order.yaml", []byte(order), task.Env{})
	r.Must(err)
	withFile := review.NewDesk(r.Store, review.Config{Tasks: func() ([]*task.Task, error) { return []*task.Task{file}, nil }})
	check := repair.CheckFunc(func(context.Context, *repair.Subject) ([]repair.Problem, error) { return nil, nil })
	for _, r.Amend = range []func(*task.Task){
		func(t *task.Task) { t.Checks = append(t.Checks, check) },
		func(t *task.Task) { t.Checks[0] = check },
		func(t *task.Task) { t.Output = checks.Length(t.Output, 1, 1000) },
		func(t *task.Task) { t.Definition = task.Definition{} },
	} {
		r.Stop()
		r.Work(order)
		for _, desk := range []*review.Desk{r.Desk, withFile} {
			_, err := desk.Approve(t.Context(), it, "desk-1", json.RawMessage(right), "please")
			wantError(t, err, "written in Go")
		}
	}
	r.Stop()
	// A flag only asks for review, so one written in Go leaves the reviewer's task as strong as the worker's.
	r.Amend = func(t *task.Task) { t.Flag = func(context.Context, *repair.Subject) string { return "look" } }
	r.Work(order)
	_, err = r.Desk.Approve(t.Context(), it, "desk-1", json.RawMessage(right), "")
	r.Must(err)
}

func TestARemoteValidatorHasTheLastWord(t *testing.T) {
	r := start(t, `{name: known, schema: {type: object}, remote: [{subject: validate}]}`)
	sub, err := r.Store.Conn().Subscribe("validate", func(m *nats.Msg) {
		_ = m.Respond([]byte(`{"problems":[{"path":"/shop","message":"no such shop"}]}`))
	})
	r.Must(err)
	it := r.Fallback("known", "1", document, wrong)
	_, err = r.Desk.Approve(t.Context(), it, "desk-1", nil, "please")
	wantError(t, err, "no such shop")

	r.Must(sub.Unsubscribe())
	if _, err = r.Desk.Approve(t.Context(), it, "desk-1", nil, "please"); !errors.Is(err, repair.ErrCheck) {
		t.Errorf("with the validator down, got %v", err)
	}
}

func TestOfRacingDecisionsOneWins(t *testing.T) {
	r := start(t)
	for round := range 10 {
		it := r.Fallback("order", fmt.Sprint(round), document, wrong)
		var wg sync.WaitGroup
		errs := make([]error, 6)
		for i := range errs {
			wg.Go(func() {
				if by := fmt.Sprint("desk-", i); i%2 == 0 {
					_, errs[i] = r.Desk.Approve(t.Context(), it, by, json.RawMessage(right), "")
				} else {
					_, errs[i] = r.Desk.Discard(t.Context(), it, by, "")
				}
			})
		}
		wg.Wait()
		o := r.Outcome("order", it.ID)
		for i, err := range errs {
			if fmt.Sprint("desk-", i) == o.Decision.By {
				r.Must(err)
			} else {
				wantError(t, err, fmt.Sprintf("already %s by %s", o.Status, o.Decision.By))
			}
		}
	}
}

func TestALargeItemIsListedAndApproved(t *testing.T) {
	r := start(t, `{name: long, schema: {type: object, required: [n]}, budget: {attempts: 1, tokens: 1000000}}`)
	text := strings.Repeat("and so on ", 120_000)
	it := r.Fallback("long", "1", text, `{}`)
	if got := list(r, review.Filter{Path: "/n"}, 0); len(got) != 1 {
		t.Fatalf("listed %v", got)
	}
	_, err := r.Desk.Approve(t.Context(), it, "desk-1", json.RawMessage(`{"n":1}`), "")
	if r.Must(err); r.Outcome("long", "1").Job.Document().Text != text {
		t.Error("the input was not kept")
	}
}
