package examples_test

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/emend/emend/budget"
	"github.com/emend/emend/client"
	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/review"
	"github.com/emend/emend/repair/repairtest"
)

const countTask = `
name: count
schema: {type: object, required: [n], properties: {n: {type: integer}}}
grounded: [/n]
keep: 1h
flag: {when: "input.contains('flagged')"}
fallback: {value: {}}
`

// actOut replies so that a job ends in the way that its input names.
func actOut(c repairtest.Call) repairtest.Turn {
	switch end, _, _ := strings.Cut(c.Input(), " "); {
	case end == "rescued":
		return repairtest.Turn{Text: "```json\n{\"n\": 1,}\n```"}
	case end == "attempts" || end == "repaired" && len(c.Messages) == 2:
		return repairtest.Turn{Text: `{"n": "many"}`}
	case end == "timeout":
		return repairtest.Turn{Delay: time.Minute}
	case end == "refused":
		return repairtest.Turn{Refusal: "no"}
	case end == "too_large":
		return repairtest.Turn{Status: http.StatusRequestEntityTooLarge}
	case end == "provider":
		return repairtest.Turn{Status: http.StatusBadRequest}
	case end == "crashed":
		panic("scripted")
	}
	return repairtest.Turn{Text: `{"n": 1}`}
}

func TestJobsAndOutcomesOfEveryKindFitTheSchemas(t *testing.T) {
	r := newRig(t, actOut)
	r.reuses = true
	r.model.Price = &budget.Price{Input: budget.Dollar, Output: budget.Dollar}
	stop, err := r.work(write(t, "count.yaml", countTask))
	check(t, err)
	for _, bad := range []string{`{"inptu": 1}`, "\xff"} {
		r.publish("emend.jobs.count", bad)
	}
	r.watchJobs()
	r.submitEveryKind()
	r.settle(r.store.Queue.Stream(), "count")
	seen := append(r.stored(wire.AnyKind, "count"), r.stored(wire.AnyKind, wire.InlineTask)...)
	r.decideEveryWay()
	r.settle(r.store.Queue.Stream(), "count")

	stop()
	r.outdateTheApproval()
	r.reopenAResult()

	kinds := map[any]bool{}
	for _, o := range append(seen, r.stored(wire.AnyKind, "count")...) {
		kinds[string(o.Status)], kinds[string(o.Reason)] = true, true
	}
	keys := schemas()["outcome"].Properties
	for _, kind := range append(keys["status"].Enum, keys["reason"].Ref.Enum...) {
		if !kinds[kind] {
			t.Errorf("no outcome was of the kind %v", kind)
		}
	}
}

func (r *rig) submitEveryKind() {
	c, err := client.New(r.ctx, r.server.Connect(), wire.Layout{})
	check(r.t, err)
	for end, job := range map[string]wire.Job{
		"first_try": {}, "rescued": {}, "repaired": {}, "attempts": {}, "refused": {}, "too_large": {}, "provider": {}, "crashed": {}, "flagged": {},
		"tokens":     {Budget: budget.Spec{Tokens: new(int64(1))}},
		"usd":        {Budget: budget.Spec{USD: new(budget.USD(1))}},
		"timeout":    {Budget: budget.Spec{Timeout: new(budget.Duration(50 * time.Millisecond))}},
		"unreadable": {Files: []wire.File{{Name: "cut.pdf", Data: []byte("%PDF-1.7")}}},
		"abandoned":  {Validator: &wire.Validator{Patience: budget.Duration(time.Millisecond)}},
		"deadline":   {Deadline: time.Now()},
		"large":      {Meta: wire.Text(strings.Repeat("a", int(r.store.Conn().MaxPayload())))},
	} {
		job.ID, job.Input = wire.ID(end), wire.Text(end+" 1")
		_, err := c.Submit(r.ctx, "count", job)
		check(r.t, err)
	}
	unsure := wire.Job{Input: wire.Text("unsure 1"), Task: json.RawMessage(`{"schema": {}, "confidence": {"min": 0.5}}`)}
	_, err = c.Submit(r.ctx, wire.InlineTask, unsure)
	check(r.t, err)
	inParts := `{"schema": {"type": "object", "required": ["missing"]}, "split": {"tokens": 100}}`
	unmerged := wire.Job{Input: wire.Text(strings.Repeat("unmerged 1\n", 100)), Task: json.RawMessage(inParts)}
	_, err = c.Submit(r.ctx, wire.InlineTask, unmerged)
	check(r.t, err)
	r.settle(r.store.Queue.Stream(), wire.InlineTask)
	r.outcome("count", "first_try")
	_, err = c.Submit(r.ctx, "count", wire.Job{ID: "first_try", Input: json.RawMessage(`{"another": "input"}`)})
	check(r.t, err)
}

func (r *rig) decideEveryWay() {
	desk := review.NewDesk(r.store, review.Config{})
	item := func(id string) *review.Item {
		it, err := desk.Find(r.ctx, "count", id)
		check(r.t, err)
		return it
	}
	_, err := desk.Approve(r.ctx, item("attempts"), "reviewer", json.RawMessage(`{"n": 2}`), "the text is wrong")
	check(r.t, err)
	_, err = desk.Discard(r.ctx, item("refused"), "reviewer", "spam")
	check(r.t, err)
	_, err = desk.Retry(r.ctx, item("deadline"), "reviewer", review.Changes{})
	check(r.t, err)
}

func (r *rig) outdateTheApproval() {
	_, err := r.work(write(r.t, "count.yaml", strings.Replace(countTask, "type: integer", "type: integer, maximum: 1", 1)))
	check(r.t, err)
	c, err := client.New(r.ctx, r.server.Connect(), wire.Layout{})
	check(r.t, err)
	_, err = c.Submit(r.ctx, "count", wire.Job{ID: "attempts", Input: wire.Text("attempts 1")})
	check(r.t, err)
	r.settle(r.store.Queue.Stream(), "count")
}

func (r *rig) reopenAResult() {
	result, err := r.store.Outcomes.Find(r.ctx, "count", "rescued")
	check(r.t, err)
	_, err = review.NewDesk(r.store, review.Config{}).Reopen(r.ctx, result, "test", "")
	check(r.t, err)
}
